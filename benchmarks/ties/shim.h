// What rewrite.py puts in place of each sort and each walk in mold. It does as shim.rs does.
#pragma once

#include <algorithm>
#include <cstring>
#include <fstream>
#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <ranges>
#include <string>
#include <tuple>
#include <typeinfo>
#include <vector>

namespace ties {

// TBB sorts a shorter range on one thread.
constexpr size_t PARALLEL_FROM = 500;
constexpr long ORDERED = -1;

inline char setting[512] = "TIES-SETTING=";
inline const std::string wish = strchr(setting, '=') + 1;
inline const bool logs = wish.starts_with("log ");
// While this is set, a comparator looks at its first key alone.
inline thread_local bool first_only;

inline void log(const std::string &site, size_t size, long tied) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, bool>, size_t> largest;
  if (!logs)
    return;
  std::scoped_lock lock(mutex);
  auto [entry, is_new] = largest.insert({{site, tied > 0}, size});
  if (is_new || size > entry->second) {
    entry->second = size;
    std::ofstream(wish.substr(strlen("log ")), std::ios::app)
        << site << ' ' << size << ' ' << tied << '\n';
  }
}

inline bool is_broken(const std::string &site) { return wish == "break " + site; }

template <typename Iterator> void shuffle(Iterator begin, Iterator end) {
  static thread_local std::mt19937 chance{std::random_device{}()};
  std::shuffle(begin, end, chance);
}

template <typename... Fields> struct Key {
  Key(Fields... each) : fields(each...) {}
  bool operator<(const Key &other) const {
    return first_only ? std::get<0>(fields) < std::get<0>(other.fields) : fields < other.fields;
  }
  std::tuple<Fields...> fields;
};

struct Site {
  template <std::random_access_iterator Iterator, typename Less = std::less<>>
  void sort(Iterator begin, Iterator end, Less less = {}) {
    std::stable_sort(begin, end, less);
    size_t size = end - begin, tied = 0;
    bool breaks = is_broken(name) && (!is_parallel || size >= PARALLEL_FROM);
    if (!breaks && !logs)
      return;
    first_only = true;
    for (size_t start = 0, at = 1; at <= size; at++) {
      if (at < size && !less(begin[at - 1], begin[at])) {
        tied += memcmp(&begin[at - 1], &begin[at], sizeof(*begin)) != 0;
        continue;
      }
      if (breaks)
        ties::shuffle(begin + start, begin + at);
      start = at;
    }
    first_only = false;
    log(name, size, tied);
  }

  template <std::ranges::range Items, typename Less = std::less<>>
  void sort(Items &items, Less less = {}) {
    sort(items.begin(), items.end(), less);
  }

  const char *name;
  bool is_parallel;
};

// Any two items of a container without an order tie.
template <typename Item> struct Walk {
  struct Iterator {
    Item &operator*() const { return **at; }
    void operator++() { at++; }
    bool operator==(const Iterator &) const = default;
    Item **at;
  };
  Iterator begin() { return {items.data()}; }
  Iterator end() { return {items.data() + items.size()}; }
  std::vector<Item *> items;
};

template <typename Items> auto walk(const char *site, Items &items) {
  Walk<std::remove_reference_t<decltype(*items.begin())>> all;
  for (auto &item : items)
    all.items.push_back(&item);
  std::string_view type = typeid(Items).name();
  if (type.find("concurrent") == type.npos && type.find("unordered") == type.npos)
    log(site, 0, ORDERED);
  else if (is_broken(site))
    ties::shuffle(all.items.begin(), all.items.end());
  else
    log(site, all.items.size(), std::max<size_t>(all.items.size(), 1) - 1);
  return all;
}

} // namespace ties
