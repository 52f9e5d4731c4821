// From a document to its terms. The units, which are tokens or characters, are laid out in
// one string, so that every n-gram is a slice of it.
#pragma once

#include <span>
#include <vector>

#include "text/normalizer.hpp"
#include "text/term_table.hpp"

namespace softmargin {

enum class Units : int {
  tokens,
  tokens_and_punctuation,
  word_characters,  // scikit-learn's pattern
  given_tokens,
  characters,
  characters_in_words,
};

struct Analysis {
  Normalization normalization;
  Units units = Units::tokens;
  size_t shortest = 1, longest = 1;  // n-gram
  const TermTable* stop_words = nullptr;
};

class Analyzer {
 public:
  // Calls consume(terms) on batches of padded strings, which last until it returns.
  template <class Consume>
  SOFTMARGIN_INLINE void analyze(std::string_view document, const Analysis& analysis,
                                 Consume consume, Team* team = nullptr) {
    team_ = team;
    lay_out(normalizer_(document, analysis.normalization, team), analysis);
    const char* text = units_.begin();
    const size_t separator = analysis.units < Units::characters;
    std::string_view* next = batch_;
    size_t first = 0;
    for (const size_t end : passage_ends_) {
      // A word too short for any n-gram still counts once.
      const bool keeps_short = analysis.units == Units::characters_in_words;
      const size_t longest = std::min(analysis.longest, end - first);
      for (size_t n = keeps_short ? std::min(analysis.shortest, longest) : analysis.shortest;
           n <= longest; ++n) {
        for (const uint32_t *cut = &cuts_[first], *last = &cuts_[end - n]; cut <= last; ++cut) {
          *next++ = {text + *cut, cut[n] - *cut - separator};
          if (next == std::end(batch_)) consume(Terms(batch_, std::exchange(next, batch_)));
        }
      }
      first = end;
    }
    consume(Terms(batch_, next));
  }

  static constexpr size_t kBatch = 256;
  using Terms = std::span<const std::string_view>;

 private:
  void lay_out(std::string_view text, const Analysis& analysis);
  void lay_out_tokens(std::string_view text, const Analysis& analysis);
  void lay_out_characters(std::string_view text);
  void lay_out_words(std::string_view text);
  void cut_characters();

  Team* team_ = nullptr;
  Normalizer normalizer_;
  Text units_;                          // a space follows each token
  std::vector<uint32_t> cuts_;          // where each unit begins, and the last one ends
  std::vector<uint32_t> passage_ends_;  // no n-gram reaches across these units
  std::string_view batch_[kBatch];
};

// A document's terms in order, each followed by kNeverInText.
[[nodiscard]] std::string list_terms(std::string_view document, const Analysis& analysis);

}  // namespace softmargin
