// Sorts the terms of several lexicons by their bytes, which is the order of Python's strings.
#pragma once

#include "base/team.hpp"
#include "text/numbering.hpp"

namespace softmargin {

struct SortedTerm {
  uint64_t key;  // while sorting, eight bytes of the text
  Lexicon::Spelling* spelling;

  // What the term adds to a vocabulary: nothing if it equals the one before it.
  size_t new_bytes() const { return key; }
  bool is_repeat() const { return key == 0; }
};

[[nodiscard]] Buffer<SortedTerm> sort_terms(std::span<Lexicon* const> lexicons, Team& team);

}  // namespace softmargin
