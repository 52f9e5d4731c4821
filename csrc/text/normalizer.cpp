#include "text/normalizer.hpp"

namespace softmargin {

std::string_view Normalizer::operator()(std::string_view document, const Normalization& steps,
                                        Team* team) {
  team_ = team;
  text_.clear();
  text_.append(document);
  text_.seal();
  const int8_t to_lower = steps.lowercase ? 'a' - 'A' : 0;
  for (char *at = text_.begin(), *end = text_.end(); at < end; at += sizeof(Bytes)) {
    Bytes bytes = read_as<Bytes>(at);
    bytes |= (bytes >= 'A') & (bytes <= 'Z') & to_lower;
    std::memcpy(at, &bytes, sizeof bytes);
  }
  if (skip_ascii(text_.begin()) == text_.end()) return text_;

  if (steps.lowercase) lower();
  if (steps.stripping != Stripping::none) strip(steps.stripping);
  if (steps.compose) compose();
  return text_;
}

// For each character outside ASCII that `applies` to, replace(begin, end) adds to rewritten_ what
// stands for it. It may move `end` on. Everything else is copied, unless nothing changes.
template <class Applies, class Replace>
void Normalizer::rewrite(Applies applies, Replace replace) {
  rewritten_.clear();
  const char *copied = text_.begin(), *at = copied;
  Pulse pulse(team_);
  while ((at = is_ascii(*at) ? skip_ascii(at) : at) < text_.end()) {
    pulse();
    const char* begin = at;
    if (!applies(unicode_[decode(at)])) continue;
    rewritten_.append_padded({copied, begin});
    replace(begin, at);
    copied = at;
  }
  if (copied == text_.begin()) return;
  rewritten_.append({copied, at});
  rewritten_.seal();
  std::swap(text_, rewritten_);
}

void Normalizer::lower() {
  rewrite([](const Character& character) { return character.to_lower != 0; },
          [&](const char* begin, const char* end) {
            const char32_t code = peek(begin);
            const bool is_final = code == U'Σ' && is_final_sigma(begin, end);
            rewritten_.append(is_final ? U'ς' : code + unicode_[code].to_lower);
            if (code == U'İ') rewritten_.append(U'\u0307');  // It keeps its dot.
          });
}

bool Normalizer::is_final_sigma(const char* sigma, const char* next) const {
  const auto is = [&](const char* at, Character::Flag flag) {
    return at < text_.end() && unicode_[peek(at)].is(flag);
  };
  const char* previous = sigma;
  do {
    if (previous == text_.begin()) return false;
    previous = character_before(previous);
  } while (is(previous, Character::kCaseIgnorable));
  while (is(next, Character::kCaseIgnorable)) decode(next);
  return is(previous, Character::kCased) && !is(next, Character::kCased);
}

void Normalizer::strip(Stripping stripping) {
  const bool to_ascii = stripping == Stripping::ascii;
  rewrite(
      [&](const Character& character) {
        return to_ascii || character.is(Character::kDecomposes) || character.combining_class != 0;
      },
      [&](const char* begin, const char*) {
        codes_.clear();
        unicode_.decompose(peek(begin), false, codes_);
        for (const char32_t code : codes_) {
          if (to_ascii ? code < 0x80 : unicode_[code].combining_class == 0) rewritten_.append(code);
        }
      });
}

// A run of unstable characters can affect only itself and the character before it.
void Normalizer::compose() {
  const auto is_unstable = [](const Character& c) { return c.is(Character::kUnstable); };
  rewrite(is_unstable, [&](const char* begin, const char*& end) {
    if (begin != text_.begin()) {
      const char* stable = character_before(begin);
      rewritten_.retract(begin - stable);
      begin = stable;
    }
    while (end < text_.end() && is_unstable(unicode_[peek(end)])) decode(end);
    codes_.clear();
    while (begin < end) {
      const char32_t code = decode(begin);
      if (!unicode_[code].is(Character::kInvisible)) unicode_.decompose(code, true, codes_);
    }
    unicode_.compose(codes_);
    for (const char32_t code : codes_) rewritten_.append(code);
  });
}

}  // namespace softmargin
