// A radix sort from the first byte, on keys that spare most visits to the texts.
#include "text/term_order.hpp"

#include <array>

namespace softmargin {
namespace {

using Terms = std::span<SortedTerm>;

// Bytes count from 1, and the end of the text as 0.
uint64_t key_of(const Lexicon::Spelling& spelling, size_t depth) {
  const size_t left = spelling.size - depth;
  const uint64_t bytes = read_as<uint64_t>(spelling.text().data() + depth) + 0x0101010101010101;
  return __builtin_bswap64(left >= 8 ? bytes : bytes & ~(~uint64_t{0} << 8 * left));
}

class Radix {
 public:
  void sort(Terms all, Team& team) {
    pending_.push_back({all, 0});
    while (!pending_.empty()) {
      const auto [terms, depth] = pending_.back();
      pending_.pop_back();
      if (terms.size() > 1 << 16) team.checkpoint();
      terms.size() <= kFew ? sort_few(terms, depth) : split(terms, depth);
    }
  }

 private:
  static constexpr size_t kFew = 32;
  struct Group {
    Terms terms;
    size_t depth;  // where their keys begin
  };

  // Counting the smaller keys takes more comparisons than insertion, but no branch.
  void sort_few(Terms terms, size_t depth) {
    uint64_t keys[kFew];
    SortedTerm sorted[kFew];
    uint8_t ties[kFew] = {};
    std::ranges::fill(keys, -1);
    std::ranges::transform(terms, keys, &SortedTerm::key);
    for (const SortedTerm& term : terms) {
      size_t smaller = 0;
      for (const uint64_t key : keys) smaller += key < term.key;
      sorted[smaller + ties[smaller]++] = term;
    }
    std::copy_n(sorted, terms.size(), terms.begin());
    for (size_t at = 0; at < terms.size(); at += ties[at])
      deepen(terms.subspan(at, ties[at]), depth);
  }

  // On the first eight bits in which the keys differ.
  void split(Terms terms, size_t depth) {
    uint64_t differences = 0;
    for (const SortedTerm& term : terms) differences |= term.key ^ terms[0].key;
    if (differences == 0) return deepen(terms, depth);
    const int shift = std::max<int>(std::bit_width(differences), 8) - 8;

    std::array<size_t, 256> places{};
    for (const SortedTerm& term : terms) ++places[term.key >> shift & 0xFF];
    size_t begin = 0, grouped = 0;
    for (size_t& place : places) {
      // Small neighbours are sorted together.
      if (begin + place - grouped > kFew && begin > grouped) {
        pending_.push_back({terms.subspan(grouped, begin - grouped), depth});
        grouped = begin;
      }
      place = std::exchange(begin, begin + place);
    }
    if (begin > grouped) pending_.push_back({terms.subspan(grouped), depth});
    scratch_.assign(terms.begin(), terms.end());
    for (const SortedTerm& term : scratch_) terms[places[term.key >> shift & 0xFF]++] = term;
  }

  // For terms with equal keys.
  void deepen(Terms terms, size_t depth) {
    if (terms.size() > 1 && (terms[0].key & 0xFF) != 0) {
      for (SortedTerm& term : terms) term.key = key_of(*term.spelling, depth + 8);
      return pending_.push_back({terms, depth + 8});
    }
    for (SortedTerm& term : terms) term.key = 0;
    terms[0].key = terms[0].spelling->size + size_t{1};
  }

  std::vector<Group> pending_;
  std::vector<SortedTerm> scratch_;
};

}  // namespace

Buffer<SortedTerm> sort_terms(std::span<Lexicon* const> lexicons, Team& team) {
  // The first split, straight from the lexicons, makes the tasks.
  constexpr int kBits = 12;
  const auto task_of = [](uint64_t key) { return key >> (64 - kBits); };
  std::vector<std::vector<size_t>> places(lexicons.size(), std::vector<size_t>(1 << kBits));
  team.for_each(lexicons.size(), [&](size_t index) {
    lexicons[index]->for_each([&](auto& term) { ++places[index][task_of(key_of(term, 0))]; });
  });
  std::vector<size_t> cuts = {0};
  size_t total = 0;
  for (size_t task = 0; task < 1 << kBits; ++task) {
    for (auto& own : places) own[task] = std::exchange(total, total + own[task]);
    if (total > cuts.back() + 4096) cuts.push_back(total);
  }
  if (total > cuts.back()) cuts.push_back(total);

  Buffer<SortedTerm> terms(total);
  team.for_each(lexicons.size(), [&](size_t index) {
    lexicons[index]->for_each([&](Lexicon::Spelling& spelling) {
      const uint64_t key = key_of(spelling, 0);
      terms[places[index][task_of(key)]++] = {key, &spelling};
    });
  });
  team.for_each(cuts.size() - 1, [&](size_t task) {
    Radix().sort({terms.data() + cuts[task], terms.data() + cuts[task + 1]}, team);
  });
  return terms;
}

}  // namespace softmargin
