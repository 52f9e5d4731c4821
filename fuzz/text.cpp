// The normalizer, the tokenizers and the counting of terms. An input is three bytes of options and
// a document. Python hands the core only well-formed UTF-8, with surrogates, and so does this.
#include <algorithm>
#include <map>
#include <string>

#include "harness.hpp"
#include "text/counter.hpp"
#include "text/vocabulary.hpp"

namespace softmargin {
namespace {

using Terms = std::vector<std::string>;
constexpr std::string_view kEnd(&kNeverInText, 1);
// A character for each rule, since random bytes seldom spell one.
constexpr std::u32string_view kAwkward =
    U"ΣσİǅÅéﬁﷺ한我カｶ゛ひชอमु👍🏽🇫🇷❤—²\u0085\u00A0\u00AD\u0301\u0323\u0344\u0345\u0E31\u0F73"
    U"\u1100\u1161\u11A8\u200B\u200D\u212B\u3000\u3099\uFE0F\xD800\xDC00\U0001D160\U0010FFFF";

// The length of the well-formed character that the text starts with, or 0.
size_t character_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & 0x7F >> length;
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  const char32_t least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  return least <= code && code <= 0x10FFFF ? length : 0;
}

// With an awkward character in the place of each stray byte.
std::string well_formed(std::string_view bytes) {
  Text text;
  while (!bytes.empty()) {
    const size_t length = character_length(bytes);
    length ? text.append(bytes.substr(0, length))
           : text.append(kAwkward[static_cast<uint8_t>(bytes[0]) % kAwkward.size()]);
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return {text.begin(), text.end()};
}

Terms terms_of(std::string_view document, const Analysis& analysis) {
  const std::string joined = list_terms(document, analysis);
  const auto terms = split(joined, kEnd);
  REQUIRE(std::ssize(terms) == std::count(joined.begin(), joined.end(), kNeverInText));
  return {terms.begin(), terms.end()};
}

void check_normalizer(std::string_view document, const Normalization& steps) {
  static Normalizer used;
  const std::string text(Normalizer()(document, steps));
  REQUIRE(well_formed(text) == text && used(document, steps) == text);
  if (steps.stripping == Stripping::ascii) REQUIRE(std::all_of(text.begin(), text.end(), is_ascii));
  if (steps.compose) REQUIRE(used(text, {.compose = true}) == text);
}

// Vectors scan the text in windows, whose edges must not matter.
void check_shift(const std::string& document, size_t shift, const Analysis& analysis,
                 const Terms& terms) {
  if (analysis.units == Units::characters || analysis.units == Units::given_tokens) return;
  REQUIRE(terms_of(std::string(shift, ' ') + document + ' ', analysis) == terms);
}

void check_ngrams(std::string_view document, const Analysis& analysis, const Terms& terms) {
  if (analysis.units == Units::characters_in_words) return;
  Terms units = terms_of(document, {analysis.normalization, analysis.units}), expected;
  const bool has_tokens = analysis.units != Units::characters;
  if (has_tokens && analysis.stop_words) std::erase(units, "the");
  for (size_t n = analysis.shortest; n <= analysis.longest; ++n) {
    for (size_t first = 0; first + n <= units.size(); ++first) {
      std::string& term = expected.emplace_back(units[first]);
      for (size_t k = 1; k < n; ++k) term.append(has_tokens, ' ').append(units[first + k]);
    }
  }
  REQUIRE(terms == expected);
}

Counted count(std::string_view document, const Family& family, bool learns) {
  Counter counter(family, learns, {});
  counter.add({&document, 1});
  return counter.finish();
}

void check_counts(std::string_view document, const Analysis& analysis, const Terms& terms) {
  std::map<std::string_view, size_t> counts;
  for (const std::string& term : terms) ++counts[term];
  std::string vocabulary;
  std::vector<Occurrence> expected;
  for (Occurrence column = 0; const auto& [term, times] : counts) {
    vocabulary.append(term).append(kEnd);
    expected.insert(expected.end(), times, 2 * column++);
  }
  const auto is_right = [&](const Counted& counted) {
    const Bag& bag = counted.bags.rows[0];
    return std::ranges::equal(bag.occurrences(), expected) && bag.columns == counts.size();
  };
  const Counted learnt = count(document, {analysis}, true);
  REQUIRE(std::string_view(learnt.vocabulary.data(), learnt.vocabulary.size()) == vocabulary);
  const TermIndex index = index_terms(vocabulary);
  REQUIRE(is_right(learnt) && is_right(count(document, {analysis, &index}, false)));

  // The same columns, where the later terms are known by their hashes.
  const size_t cut = vocabulary.rfind(kEnd, vocabulary.size() / 2) + 1;
  const std::string named = vocabulary.substr(0, cut), others = vocabulary.substr(cut);
  std::vector<uint64_t> hashes(std::ranges::count(others, kNeverInText));
  hash_terms(others, hashes.data());
  const TermIndex mixed = index_terms(named, hashes);
  REQUIRE(is_right(count(document, {analysis, &mixed}, false)));

  const Counted hashed = count(document, {analysis, nullptr, {1000, true}}, false);
  const auto occurrences = hashed.bags.rows[0].occurrences();
  REQUIRE(occurrences.size() == terms.size() && std::ranges::is_sorted(occurrences));
  REQUIRE(hashed.bags.rows[0].columns <= counts.size());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* input, size_t size) {
  if (size < 3) return 0;
  static const TermTable stop_words = index_terms("the\xFF").table;
  Analysis analysis{.units = Units(input[1] % 6),
                    .shortest = 1u + input[2] % 4,
                    .longest = 1u + input[2] % 4 + input[2] / 4 % 4,
                    .stop_words = input[0] & 4 ? &stop_words : nullptr};
  std::string document = well_formed({reinterpret_cast<const char*>(input) + 3, size - 3});
  if (analysis.units == Units::given_tokens) {
    std::string tokens;
    for (const auto token : split(document, ",")) tokens.append(token).append(kEnd);
    document = tokens;
  } else {
    analysis.normalization = {bool(input[0] & 1), Stripping(input[0] / 8 % 3), bool(input[0] & 2)};
    check_normalizer(document, analysis.normalization);
  }
  const Terms terms = terms_of(document, analysis);
  for (const std::string& term : terms) REQUIRE(well_formed(term) == term);
  check_shift(document, 1 + input[1] / 6, analysis, terms);
  check_ngrams(document, analysis, terms);
  check_counts(document, analysis, terms);
  return 0;
}

}  // namespace softmargin
