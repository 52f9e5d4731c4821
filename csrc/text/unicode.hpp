// Properties of characters, from one pinned version of Unicode, so that every build
// tokenizes a saved model's input alike.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace softmargin {

// A character's part in the default tokenizer.
enum class Kind : uint8_t {
  gap,
  punctuation,
  letter,    // of a script with spaces; or a digit, or the underscore
  katakana,  // spells whole words, amid other scripts
  unspaced,  // a letter of a script without spaces
  ideograph,
  emoji,
  flag,  // half of one
  mark,  // belongs to the character before it
};

struct Character {
  enum Flag : uint8_t {
    kWord = 1,  // Python's \w
    kSpace = 2,
    kCased = 4,  // and not ignorable
    kCaseIgnorable = 8,
    kDecomposes = 16,
    kUnstable = 32,  // composing may change it, or join it to the character before it
    kInvisible = 64,
  };

  Kind kind;
  uint8_t flags;
  uint8_t combining_class;
  int32_t to_lower;  // added to the code point

  bool is(Flag flag) const { return flags & flag; }
};

class Unicode {
 public:
  static const Unicode& tables();

  const Character& operator[](char32_t code) const { return characters_[numbers_[code]]; }

  // Appends the full decomposition, without putting marks in order.
  void decompose(char32_t code, bool canonical_only, std::u32string& out) const;
  // Puts a decomposed string's marks in order, and composes it (Unicode Standard Annex 15).
  void compose(std::u32string& codes) const;

 private:
  Unicode();

  const Character* characters_;
  std::vector<uint16_t> numbers_;
};

}  // namespace softmargin
