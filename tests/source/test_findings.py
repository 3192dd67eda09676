"""A run's findings name the code that wrote their cause."""

import subprocess

from planting import check, findings
from support import need

# It writes the output itself, with a header that holds MARK and a gap before the trailer.
LINKER = r"""
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void write_header(char *image) {
  memset(image, 'h', 64 + GAP);
}

static void write_stamp(char *image) {
  image[10] = MARK;
}

int main(int count, char **words) {
  if (!strcmp(words[1], "--version")) return puts("planted 1.0") < 0;
  char *image = malloc(5000), *output = "a.out";
  for (int at = 1; at < count; at++)
    if (!strcmp(words[at - 1], "-o")) output = words[at];
  for (int count = 0; count < 100; count++) image = malloc(5000);
  write_header(image);
  memset(image + 80, 't', 48);
  write_stamp(image);
  return write(open(output, O_WRONLY | O_CREAT | O_TRUNC, 0777), image, 128) != 128;
}
"""


def line_with(text):
    return next(n for n, line in enumerate(LINKER.splitlines(), 1) if text in line)


def run(folder, mark, gap):
    (folder / "ld.c").write_text(LINKER)
    command = [need("gcc"), "-g", f"-DMARK={mark}", f"-DGAP={gap}", "ld.c", "-o", "ld"]
    subprocess.run(command, cwd=folder, check=True)
    return findings(check(folder, folder / "ld")[1])


def test_the_writer_of_a_changing_byte_is_named(tmp_path):
    [finding] = run(tmp_path, "getpid() % 26 + 'A'", 16)
    where = {"file": str(tmp_path / "ld.c"), "line": line_with("MARK")}
    assert finding["source"]["wrote"][0] == {"function": "write_stamp", **where}
    assert not finding["source"]["unwritten"]


def test_bytes_that_nobody_wrote_get_the_writer_before_them(tmp_path):
    [finding] = run(tmp_path, "1", 0)
    assert finding["source"]["unwritten"]
    assert finding["source"]["wrote"][0]["function"] == "write_header"
