// A vocabulary is one string: its terms in order of column, each followed by kNeverInText.
#pragma once

#include "base/team.hpp"
#include "text/numbering.hpp"

namespace softmargin {

// Finds each term's column. Those known by their hashes come last. Throws if a term is there twice.
[[nodiscard]] TermIndex index_terms(std::string_view vocabulary,
                                    std::span<const uint64_t> hashes = {});

// Fills in a hash for each term.
void hash_terms(std::string_view vocabulary, uint64_t* hashes);

[[nodiscard]] Buffer<char> keep_terms(std::string_view vocabulary, const bool* is_kept);

struct MergedLexicons {
  Buffer<char> vocabulary;  // in order of code point
  size_t terms = 0;
  std::vector<Buffer<Occurrence>> occurrences;  // by lexicon and number
};

// Empties the lexicons.
[[nodiscard]] MergedLexicons merge(std::span<Lexicon* const> lexicons, Team& team);

}  // namespace softmargin
