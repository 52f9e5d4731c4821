// Cutting a sealed text into tokens. docs/text.md gives the rules of the default tokenizer.
#pragma once

#include <utility>

#include "text/unicode.hpp"
#include "text/utf8.hpp"

namespace softmargin {

class Tokenizer {
 public:
  explicit Tokenizer(std::string_view text) : at_(text.data()), end_(at_ + text.size()) {
    look(at_);
  }

  // The default tokenizer.
  template <class Emit>
  SOFTMARGIN_INLINE void by_script(bool keeps_punctuation, Emit emit) {
    while ((at_ = keeps_punctuation ? skip_blanks(at_) : skip_ascii_gap(at_)) < end_) {
      const char* begin = at_;
      at_ = skip_ascii_word(at_);
      if (at_ > begin) {
        finish_word();
      } else if (!finish_other(unicode_[decode(at_)].kind, begin, keeps_punctuation)) {
        continue;
      }
      emit(std::string_view(begin, at_));
    }
  }

  // The matches of \b\w\w+\b.
  template <class Emit>
  SOFTMARGIN_INLINE void by_word_characters(Emit emit) {
    while ((at_ = skip_ascii_gap(at_)) < end_) {
      const char* begin = at_;
      size_t characters = 0;
      do {
        const char* run = std::exchange(at_, skip_ascii_word(at_));
        characters += at_ - run;
      } while (take_wide([](const Character& c) { return c.is(Character::kWord); }) &&
               ++characters);
      if (characters > 1) emit(std::string_view(begin, at_));
      if (characters == 0) decode(at_);
    }
  }

  // Python's str.split().
  template <class Emit>
  SOFTMARGIN_INLINE void by_spaces(Emit emit) {
    while (at_ < end_) {
      const char *begin = at_, *end;
      do {
        end = at_ = skip_bytes(at_, [](Bytes bytes) { return bytes > ' '; });
      } while (at_ < end_ && !unicode_[decode(at_)].is(Character::kSpace));
      if (end > begin) emit(std::string_view(begin, end));
    }
  }

  // Tokens that were found elsewhere, each followed by kNeverInText.
  template <class Emit>
  SOFTMARGIN_INLINE void as_given(Emit emit) {
    for (; at_ < end_; ++at_) {
      const char* begin = at_;
      at_ = skip_bytes(at_, [](Bytes bytes) { return bytes != int8_t(kNeverInText); });
      emit(std::string_view(begin, at_));
    }
  }

 private:
  static Bytes are_ascii_word(Bytes bytes) {
    const Bytes lower = bytes | ('a' - 'A');
    return ((lower >= 'a') & (lower <= 'z')) | ((bytes >= '0') & (bytes <= '9')) | (bytes == '_');
  }

  // Bytes are classified a window at a time, so that a token costs a few shifts.
  SOFTMARGIN_INLINE void look(const char* from) {
    window_ = from;
    word_bits_ = bits_of<Text::kSeal>(from, are_ascii_word);
    gap_bits_ = bits_of<Text::kSeal>(from, [](Bytes bytes) { return bytes >= 0; }) & ~word_bits_;
  }
  SOFTMARGIN_INLINE const char* skip(const char* at, const uint64_t& bits) {
    for (;; look(at)) {
      const size_t passed = at - window_;
      if (passed >= Text::kSeal) continue;
      const size_t count = std::countr_one(bits >> passed);
      at += count;
      if (passed + count < Text::kSeal) return at;
    }
  }
  SOFTMARGIN_INLINE const char* skip_ascii_word(const char* at) { return skip(at, word_bits_); }
  SOFTMARGIN_INLINE const char* skip_ascii_gap(const char* at) { return skip(at, gap_bits_); }
  static const char* skip_blanks(const char* at) {
    return skip_bytes(at, [](Bytes bytes) { return (bytes >= 0) & (bytes <= ' '); });
  }

  // Moves past the next character if it is outside ASCII and passes the test.
  template <class Test>
  SOFTMARGIN_INLINE bool take_wide(Test test) {
    if (is_ascii(*at_) || at_ == end_) return false;
    const char* next = at_;
    if (!test(unicode_[decode(next)])) return false;
    at_ = next;
    return true;
  }

  SOFTMARGIN_INLINE bool take(Kind kind) {
    return take_wide([&](const Character& character) { return character.kind == kind; });
  }
  SOFTMARGIN_INLINE bool take_with_marks(Kind kind) {
    return take_wide([&](const Character& c) { return c.kind == kind || c.kind == Kind::mark; });
  }
  SOFTMARGIN_INLINE void take_marks() { while (take(Kind::mark)); }

  // From the end of a run of ASCII.
  SOFTMARGIN_INLINE void finish_word() {
    while (take_with_marks(Kind::letter)) {
      if (is_ascii(*at_)) at_ = skip_ascii_word(at_);
    }
    if (*at_ == '+' || *at_ == '#') [[unlikely]] {
      take_signs();
    }
  }

  // "C++11" and "C#" keep theirs, but "a+b" is two words.
  SOFTMARGIN_INLINE void take_signs() {
    if (at_[0] == '+' && at_[1] == '+') {
      at_ += 2;
    } else if (at_ + 1 == end_ || unicode_[peek(at_ + 1)].kind != Kind::letter) {
      ++at_;
    }
  }

  // Having read one character, moves to the end of its token. Returns whether there is one.
  SOFTMARGIN_INLINE bool finish_other(Kind kind, const char*& begin, bool keeps_punctuation) {
    take_marks();
    switch (kind) {
      case Kind::letter:
        at_ = skip_ascii_word(at_);
        finish_word();
        return true;
      case Kind::katakana:
        while (take_with_marks(Kind::katakana));
        return true;
      case Kind::unspaced:
        return finish_pair(begin);
      case Kind::flag:
        take(Kind::flag);
        return true;
      case Kind::emoji:
        while (peek(character_before(at_)) == U'\u200D' && take(Kind::emoji)) take_marks();
        return true;
      default:
        return kind == Kind::ideograph || (kind == Kind::punctuation && keeps_punctuation);
    }
  }

  // A run of unspaced letters gives each two neighbours, or its only letter.
  SOFTMARGIN_INLINE bool finish_pair(const char*& begin) {
    const bool continues_run = begin == last_letter_end_;
    const char* previous = std::exchange(last_letter_, begin);
    last_letter_end_ = at_;
    if (continues_run) begin = previous;
    return continues_run || at_ == end_ || unicode_[peek(at_)].kind != Kind::unspaced;
  }

  const Unicode& unicode_ = Unicode::tables();
  const char *at_, *end_, *window_;
  uint64_t word_bits_, gap_bits_;
  const char *last_letter_ = nullptr, *last_letter_end_ = nullptr;
};

}  // namespace softmargin
