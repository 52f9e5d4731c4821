#include "text/analyzer.hpp"

#include <stdexcept>

#include "text/tokenizer.hpp"

namespace softmargin {

void Analyzer::lay_out(std::string_view text, const Analysis& analysis) {
  // Laid out, it is at most three times as long, which 32 bits can count.
  if (text.size() > size_t{1} << 30) throw std::invalid_argument("A document is over 1 GiB long.");
  units_.clear();
  cuts_.assign(1, 0);
  passage_ends_.clear();
  if (analysis.units == Units::characters_in_words) {
    lay_out_words(text);
  } else {
    analysis.units == Units::characters ? lay_out_characters(text) : lay_out_tokens(text, analysis);
    passage_ends_.push_back(cuts_.size() - 1);
  }
  units_.seal();
}

void Analyzer::lay_out_tokens(std::string_view text, const Analysis& analysis) {
  const TermTable* stop_words = analysis.stop_words;
  Pulse pulse(team_);
  const auto add = [&](std::string_view token) SOFTMARGIN_INLINE {
    pulse();
    if (stop_words && stop_words->find(Fingerprint::of(token)) != TermTable::kAbsent) return;
    units_.append_padded({token.data(), token.size() + 1});
    units_.end()[-1] = ' ';
    cuts_.push_back(units_.size());
  };
  Tokenizer tokenizer(text);
  if (analysis.units == Units::given_tokens) return tokenizer.as_given(add);
  if (analysis.units == Units::word_characters) return tokenizer.by_word_characters(add);
  tokenizer.by_script(analysis.units == Units::tokens_and_punctuation, add);
}

// Two or more white-space characters become one space.
void Analyzer::lay_out_characters(std::string_view text) {
  const char* end = text.data();
  const auto add_gap = [&](const char* gap_end) {
    if (end == gap_end) return;
    units_.append(character_before(gap_end) == end ? peek(end) : U' ');
  };
  Pulse pulse(team_);
  Tokenizer(text).by_spaces([&](std::string_view word) {
    pulse();
    add_gap(word.data());
    units_.append_padded(word);
    end = word.data() + word.size();
  });
  add_gap(text.data() + text.size());
  cut_characters();
}

// Each word has a space on either side, and is a passage of its own.
void Analyzer::lay_out_words(std::string_view text) {
  Pulse pulse(team_);
  Tokenizer(text).by_spaces([&](std::string_view word) {
    pulse();
    units_.append(U' ');
    units_.append_padded(word);
    units_.append(U' ');
    passage_ends_.push_back(units_.size());
  });
  cut_characters();
  if (cuts_.size() == units_.size() + 1) return;
  uint32_t unit = 0;
  for (uint32_t& end : passage_ends_) {
    pulse();
    while (cuts_[unit] < end) ++unit;
    end = unit;
  }
}

void Analyzer::cut_characters() {
  units_.seal();
  cuts_.resize(units_.size() + 1);
  const char* bytes = units_.begin();
  uint32_t* cut = cuts_.data();
  for (size_t at = 0, size = units_.size(); at <= size; ++at) {
    *cut = at;
    cut += !is_continuation(bytes[at]);
  }
  cuts_.resize(cut - cuts_.data());
}

std::string list_terms(std::string_view document, const Analysis& analysis) {
  std::string joined;
  Analyzer().analyze(document, analysis, [&](Analyzer::Terms terms) {
    for (const std::string_view term : terms) joined.append(term).push_back(kNeverInText);
  });
  return joined;
}

}  // namespace softmargin
