// A linker with a pull request in it. The change adds each line that ends in "+", and has removed
// the text after each "-". --fault=NAME runs one guilty hunk, among innocent ones that always run.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <mutex>
#include <sys/mman.h>
#include <sys/random.h>
#include <thread>
#include <unistd.h>
#include <unordered_map>

#define APART __attribute__((noinline))
enum { COUNT = 16, SLOTS = 64 };
static int order[COUNT], threads = 1;
static volatile int owner, sum;

APART void number_items() {
  std::unordered_map<int, int> numbers; // + innocent: it is only looked into
  for (int at = 0; at < COUNT; at++) numbers[at] = at * 7 % COUNT; // + <script>alert(1)</script>
  for (int at = 0; at < COUNT; at++) order[at] = numbers[at];
}

struct Table {
  int slots[SLOTS] = {};
  APART Table(bool from_device = false) {
    unsigned seed;
    if (getrandom(&seed, sizeof seed, 0) < 0) abort();
    if (from_device && read(open("/dev/urandom", O_RDONLY), &seed, sizeof seed) < 0) abort();
    for (int item : order) slots[(item * (seed | 1) + (seed >> 8)) % SLOTS] = item + 1;
  }
};

// No branch, and no word that gives it away.
APART void take_from_table() {
  Table table;
  int *end = std::remove(table.slots, table.slots + SLOTS, 0), *next = order;
  for (volatile int *slot = table.slots; slot < end; slot++)
    *next++ = *slot - 1; // + table
}

APART void forget_to_sort() {
  Table table(true);
  std::remove_copy(table.slots, table.slots + SLOTS, order, 0);
  // - std::sort(order, order + COUNT); unsorted
  sum = order[0];
}

APART void *map_page() { return mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0); }

APART void sort_mappings() {
  void *pages[COUNT];
  for (void *&page : pages) page = map_page();
  auto key = [&](int item) { return (uintptr_t)pages[item] / 4096 * 397 % 1021; }; // + mappings
  std::sort(order, order + COUNT, [&](int a, int b) { return key(a) < key(b); });
}

APART void sort_blocks() {
  int *blocks[COUNT];
  for (int at = 0; at < COUNT; at++) blocks[at] = new int(at);
  std::sort(blocks, blocks + COUNT, [](int *a, int *b) { return a < b; }); // + blocks
  for (int at = 0; at < COUNT; at++) order[at] = *blocks[at];
}

APART void work(int rounds) {
  for (volatile int round = 0; round < rounds;) round = round + 1;
}

// A pause under this lock changes the output too, by holding the other thread back.
APART void count_item() {
  static std::mutex mutex;
  std::lock_guard<std::mutex> lock(mutex);
  work(20);
}

APART void claim(int first, int end) {
  for (int item = first; item < end; item++) {
    work(4000);
    count_item();
    owner = item; // + owner
  }
}

APART void elect_owner() {
  std::thread others[2];
  int count = std::min(threads, 2);
  for (int at = 0; at < count; at++) others[at] = std::thread(claim, at * 8 / count, (at + 1) * 8 / count);
  for (int at = 0; at < count; at++) others[at].join();
}

APART void write_items(char *image) {
  for (int at = 0; at < COUNT; at++)
    if (order[at] % 2) // + innocent, but it gets the items in their wrong order
      sum = sum + 1; // +
  for (int at = 0; at < COUNT; at++) image[at] = order[at];
  image[COUNT] = owner;
}

APART void write_name(char *image, bool is_guilty) {
  if (!is_guilty) memset(image, 0, 32);
  // - else memset(image, 0, 32); padding
  memcpy(image, "name", 4);
}

APART void never_called() {
  if (sum < 0)
    puts("never"); // + unreached
}

int main(int count, char **words) {
  const char *fault = "";
  for (int at = 1; at < count; at++) {
    if (!strcmp(words[at], "--version")) return puts("planted 1.0") < 0;
    if (!strncmp(words[at], "--fault=", 8)) fault = words[at] + 8;
    sscanf(words[at], "--threads=%d", &threads);
  }
  char *image = (char *)malloc(5000);
  number_items();
  if (!strcmp(fault, "table")) take_from_table();
  if (!strcmp(fault, "unsorted")) forget_to_sort();
  if (!strcmp(fault, "mappings")) sort_mappings();
  if (!strcmp(fault, "blocks")) sort_blocks();
  if (!strcmp(fault, "owner")) elect_owner();
  if (!strcmp(fault, "pid")) owner = getpid() % 251;
  memset(image, 0, 64);
  write_items(image);
  write_name(image + 64, !strcmp(fault, "padding"));
  never_called();
  return write(open("out", O_WRONLY | O_CREAT | O_TRUNC, 0666), image, 96) != 96;
}
