#include "text/vocabulary.hpp"

#include <stdexcept>

#include "text/term_order.hpp"
#include "text/tokenizer.hpp"

namespace softmargin {
namespace {

// Calls f(term) with padded strings that last as long as `padded`.
template <class F>
void for_each_term(std::string_view vocabulary, Text& padded, F f) {
  padded.append(vocabulary);
  padded.seal();
  Tokenizer(padded).as_given(f);
}

// Calls f(spelling, is_new) on a range of sorted terms.
template <class F>
void for_each_spelling(std::span<const SortedTerm> terms, size_t begin, size_t end, F f) {
  for (size_t at = begin; at < end; ++at) {
    __builtin_prefetch(terms[std::min(at + 16, end - 1)].spelling);
    f(*terms[at].spelling, !terms[at].is_repeat());
  }
}

}  // namespace

TermIndex index_terms(std::string_view vocabulary, std::span<const uint64_t> hashes) {
  TermTable table(std::ranges::count(vocabulary, kNeverInText) + hashes.size());
  std::vector<Fingerprint> batch;  // whose cache lines are on their way
  const auto add_batch = [&] {
    for (const Fingerprint& term : batch) {
      if (table.find(term) != TermTable::kAbsent) {
        throw std::invalid_argument("The vocabulary has a term twice.");
      }
      table.add(term);
    }
    batch.clear();
  };
  const auto add = [&](const Fingerprint& term) {
    table.prefetch(batch.emplace_back(term));
    if (batch.size() == Analyzer::kBatch) add_batch();
  };
  Text padded;
  for_each_term(vocabulary, padded, [&](std::string_view term) { add(Fingerprint::of(term)); });
  for (const uint64_t hash : hashes) add(Fingerprint::of_hash(hash));
  add_batch();
  return {std::move(table), !hashes.empty()};
}

void hash_terms(std::string_view vocabulary, uint64_t* hashes) {
  Text padded;
  for_each_term(vocabulary, padded, [&](std::string_view term) { *hashes++ = sip_hash(term); });
}

Buffer<char> keep_terms(std::string_view vocabulary, const bool* is_kept) {
  Text padded, kept;
  for_each_term(vocabulary, padded, [&](std::string_view term) {
    kept.append_padded({term.data(), term.size() + 1});
    kept.retract(*is_kept++ ? 0 : term.size() + 1);
  });
  Buffer<char> result(kept.size());
  std::ranges::copy(kept, result.data());
  return result;
}

MergedLexicons merge(std::span<Lexicon* const> lexicons, Team& team) {
  MergedLexicons merged;
  for (Lexicon* lexicon : lexicons) {
    merged.occurrences.emplace_back(std::exchange(lexicon->table, TermTable()).size());
  }
  {
    const Buffer<SortedTerm> sorted = sort_terms(lexicons, team);
    const std::span terms(sorted.data(), sorted.size());
    struct Place {
      size_t column = 0, byte = 0;
    };
    constexpr size_t kGrain = 1 << 14;
    std::vector<Place> places(ceil_div(terms.size(), kGrain));
    team.for_ranges(terms.size(), kGrain, [&](size_t begin, size_t end) {
      Place sizes;
      for (const SortedTerm& term : terms.subspan(begin, end - begin)) {
        sizes = {sizes.column + !term.is_repeat(), sizes.byte + term.new_bytes()};
      }
      places[begin / kGrain] = sizes;
    });
    Place total;
    for (Place& place : places) {
      place = std::exchange(total, {total.column + place.column, total.byte + place.byte});
    }
    if (total.column > TermTable::kMaxTerms) TermTable::refuse_more();
    merged.terms = total.column;
    merged.vocabulary = Buffer<char>(total.byte);

    team.for_ranges(terms.size(), kGrain, [&](size_t begin, size_t end) {
      Text text;
      size_t next = places[begin / kGrain].column;
      for_each_spelling(terms, begin, end, [&](Lexicon::Spelling& spelling, bool is_new) {
        next += is_new;
        spelling.column = next - 1;
        text.append_padded({spelling.text().data(), is_new ? spelling.size + size_t{1} : 0});
        if (text.size() > 0) text.end()[-1] = kNeverInText;
      });
      std::ranges::copy(text, merged.vocabulary.data() + places[begin / kGrain].byte);
    });
  }
  team.for_each(lexicons.size(), [&](size_t index) {
    Occurrence* next = merged.occurrences[index].data();
    lexicons[index]->for_each([&](const Lexicon::Spelling& term) { *next++ = 2 * term.column; });
    lexicons[index]->spellings = {};
  });
  return merged;
}

}  // namespace softmargin
