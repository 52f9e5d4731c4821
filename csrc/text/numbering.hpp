// The ways to give a term its column. Each turns a batch of terms into occurrences, and returns
// the end of those.
#pragma once

#include "text/analyzer.hpp"
#include "text/bags.hpp"
#include "text/murmur.hpp"
#include "text/siphash.hpp"

namespace softmargin {

// The column is |hash| mod `columns`, and the sign is the hash's.
struct Hashing {
  uint32_t columns = 1;
  bool has_signs = false;

  Occurrence* operator()(Analyzer::Terms terms, Occurrence* next) const {
    for (const std::string_view term : terms) {
      const int64_t hash = murmur_hash(term);
      *next++ = 2 * (static_cast<uint32_t>(std::abs(hash)) % columns) + (has_signs & (hash < 0));
    }
    return next;
  }
};

// Calls f(term, fingerprint), having asked for all their cache lines first.
template <class F>
SOFTMARGIN_INLINE inline void probe(const TermTable& table, Analyzer::Terms terms, F f) {
  Fingerprint fingerprints[Analyzer::kBatch];
  for (size_t at = 0; at < terms.size(); ++at) {
    fingerprints[at] = Fingerprint::of(terms[at]);
    table.prefetch(fingerprints[at]);
  }
  for (size_t at = 0; at < terms.size(); ++at) f(terms[at], fingerprints[at]);
}

// Finds a term by its text, or else by its hash. Unknown terms are dropped.
struct TermIndex {
  TermTable table;
  bool has_hashes = false;

  Occurrence* operator()(Analyzer::Terms terms, Occurrence* next) const {
    const auto emit = [&](const Fingerprint& term) SOFTMARGIN_INLINE {
      const uint32_t column = table.find(term);
      *next = 2 * column;
      next += column != TermTable::kAbsent;
      return column != TermTable::kAbsent;
    };
    Fingerprint hashed[Analyzer::kBatch];
    size_t misses = 0;
    probe(table, terms, [&](std::string_view text, const Fingerprint& term) SOFTMARGIN_INLINE {
      const bool is_found = emit(term);
      if (has_hashes && !is_found) {
        table.prefetch(hashed[misses++] = Fingerprint::of_hash(sip_hash(text)));
      }
    });
    for (const Fingerprint& term : std::span(hashed, misses)) emit(term);
    return next;
  }
};

// Numbers terms as they come, and remembers how they are spelt.
struct Lexicon {
  // Followed by its padded text.
  struct Spelling {
    uint32_t size;
    uint32_t column;  // for whoever sorts the terms

    std::string_view text() const { return {reinterpret_cast<const char*>(this + 1), size}; }
    static size_t length(size_t size) { return 1 + ceil_div(size, sizeof(Spelling)); }
  };

  TermTable table;
  Arena<Spelling> spellings;

  Occurrence* operator()(Analyzer::Terms terms, Occurrence* next) {
    probe(table, terms, [&](std::string_view text, const Fingerprint& term) SOFTMARGIN_INLINE {
      uint32_t number = table.find(term);
      if (number == TermTable::kAbsent) {
        number = table.add(term);
        Spelling* spelling = spellings.allocate(Spelling::length(text.size()), kPadding);
        spelling->size = text.size();
        copy_padded(text, reinterpret_cast<char*>(spelling + 1));
      }
      *next++ = 2 * number;
    });
    return next;
  }

  // In order of number.
  template <class F>
  void for_each(F f) {
    spellings.for_each_chunk([&](std::span<Spelling> chunk) {
      for (size_t at = 0; at < chunk.size(); at += Spelling::length(chunk[at].size)) f(chunk[at]);
    });
  }
};

}  // namespace softmargin
