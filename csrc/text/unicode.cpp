#include "text/unicode.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace softmargin {
namespace {

struct Run {
  char32_t first;
  uint16_t character;
};
struct Decomposition {
  char32_t code;
  bool is_canonical;
  const char32_t* parts;
};
struct Composition {
  char32_t first, second, composite;
};

using enum Kind;
constexpr uint8_t W = Character::kWord, S = Character::kSpace, C = Character::kCased,
                  I = Character::kCaseIgnorable, D = Character::kDecomposes,
                  U = Character::kUnstable, X = Character::kInvisible;
#include "text/unicode_tables.inc"

constexpr char32_t kCodePoints = 0x110000;

// A Hangul syllable is numbered by its lead, its vowel and its tail, of which 0 means none.
constexpr char32_t kFirstSyllable = 0xAC00, kFirstLead = 0x1100, kFirstVowel = 0x1161,
                   kNoTail = 0x11A7;
constexpr char32_t kLeads = 19, kVowels = 21, kTails = 28, kSyllables = kLeads * kVowels * kTails;

// Or 0 if there is none.
char32_t composite_of(char32_t first, char32_t second) {
  const char32_t lead = first - kFirstLead, vowel = second - kFirstVowel;
  if (lead < kLeads && vowel < kVowels) return kFirstSyllable + (lead * kVowels + vowel) * kTails;
  const char32_t syllable = first - kFirstSyllable, tail = second - kNoTail;
  if (syllable < kSyllables && syllable % kTails == 0 && tail > 0 && tail < kTails) {
    return first + tail;
  }
  const auto pair = [](const Composition& c) { return std::pair(c.first, c.second); };
  const std::pair wanted(first, second);
  const auto* found = std::ranges::lower_bound(kCompositions, wanted, {}, pair);
  return found != std::end(kCompositions) && pair(*found) == wanted ? found->composite : 0;
}

}  // namespace

const Unicode& Unicode::tables() {
  static const Unicode unicode;
  return unicode;
}

Unicode::Unicode() : characters_(kCharacters) {
  numbers_.reserve(kCodePoints);
  for (const Run* run = kRuns; run != std::end(kRuns); ++run) {
    numbers_.resize(run + 1 == std::end(kRuns) ? kCodePoints : run[1].first, run->character);
  }
}

void Unicode::decompose(char32_t code, bool canonical_only, std::u32string& out) const {
  if (!(*this)[code].is(Character::kDecomposes)) return out.push_back(code);
  if (const char32_t syllable = code - kFirstSyllable; syllable < kSyllables) {
    out += kFirstLead + syllable / kTails / kVowels;
    out += kFirstVowel + syllable / kTails % kVowels;
    if (syllable % kTails != 0) out += kNoTail + syllable % kTails;
    return;
  }
  const auto* found = std::ranges::lower_bound(kDecompositions, code, {}, &Decomposition::code);
  if (canonical_only && !found->is_canonical) return out.push_back(code);
  for (const char32_t* part = found->parts; *part; ++part) decompose(*part, canonical_only, out);
}

void Unicode::compose(std::u32string& codes) const {
  const auto class_of = [&](char32_t code) { return (*this)[code].combining_class; };
  for (auto marks = codes.begin(); marks != codes.end();) {
    const auto end = std::ranges::find(marks, codes.end(), 0, class_of);
    if (end - marks > 1) std::ranges::stable_sort(marks, end, {}, class_of);
    marks = std::find_if(end, codes.end(), class_of);
  }

  size_t kept = 0, starter = std::u32string::npos;
  for (const char32_t code : codes) {
    const bool reaches_starter =
        starter < kept && (starter + 1 == kept || class_of(codes[kept - 1]) < class_of(code));
    if (const char32_t composite = reaches_starter ? composite_of(codes[starter], code) : 0) {
      codes[starter] = composite;
      continue;
    }
    if (class_of(code) == 0) starter = kept;
    codes[kept++] = code;
  }
  codes.resize(kept);
}

}  // namespace softmargin
