/* Prints what the libraries make of each thing that the standards leave open, one a line.
   It fails if an answer breaks what they do promise. */
#include <algorithm>
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <unordered_set>

static int by_letter(const void *a, const void *b) { return *(const char *)a - *(const char *)b; }
static int by_letter_with(const void *a, const void *b, void *) { return by_letter(a, b); }

static void sort() {
  char plain[][3] = {"b1", "a1", "b2", "c1", "a2"}, with[][3] = {"b1", "a1", "b2", "c1", "a2"};
  qsort(plain, 5, 3, by_letter), qsort_r(with, 5, 3, by_letter_with, 0);
  for (int at = 0; at < 5; at++) assert(plain[at][0] == "aabbc"[at] && !strcmp(plain[at], with[at]));
  qsort(plain, 0, 3, by_letter);
  printf("ties %s %s\n", plain[0], plain[2]);
}

static void search() {
  static const char sorted[] = "abbbc";
  auto find = [](const char *key) { return (const char *)bsearch(key, sorted, 5, 1, by_letter); };
  assert(find("a") == sorted && find("c") == sorted + 4 && *find("b") == 'b' && !find("d"));
  printf("matches %td\n", find("b") - sorted);
}

static void compare() {
  printf("comparisons");
  for (int result : {strcmp("a", "f"), strncmp("ax", "fy", 1), memcmp("a", "f", 1), strcoll("a", "f"),
                     strcasecmp("A", "f"), strncasecmp("a", "F", 1), -strcmp("\xff", "a")})
    assert(result < 0), printf(" %d", result);
  assert(!strcmp("a", "a") && !strncmp("ax", "ay", 1) && !memcmp("a", "b", 0));
  puts("");
}

static void copy() {
  char up[] = "abcdef", down[] = "abcdef", apart[] = "abcdef";
  memcpy(up + 1, up, 4), memcpy(down, down + 1, 4);
  memcpy(apart, apart, 6), memcpy(apart + 3, apart, 3);
  assert(!strcmp(apart, "abcabc"));
  printf("overlaps %s %s\n", up, down);
}

static void draw() {
  srand(1);
  int first = rand();
  srand(1);
  assert(first == rand() && first >= 0);
  printf("random %d\n", first);
}

static const std::unordered_set<std::string> filled_early = {"one", "two", "three"};

int main() {
  sort(), search(), compare(), copy(), draw();
  assert(filled_early.count("two"));
  printf("hashes %zu\n", std::hash<std::string>()("two"));
}
