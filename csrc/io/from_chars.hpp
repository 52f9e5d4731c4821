// std::from_chars, also where the library cannot read reals with it: on macOS before version 26.
#pragma once

#include <charconv>

#ifdef _LIBCPP_VERSION
#include <algorithm>
#include <cerrno>
#include <cmath>
#include <locale>
#include <string>
#endif

namespace softmargin {

template <class Number>
std::from_chars_result from_chars(const char* begin, const char* end, Number& number) {
  return std::from_chars(begin, end, number);
}

#ifdef _LIBCPP_VERSION
inline std::from_chars_result from_chars(const char* begin, const char* end, double& number) {
  static const locale_t kPlainLocale = newlocale(LC_ALL_MASK, "C", nullptr);
  // strtod needs a terminator, and would also take blanks, a plus and hexadecimal digits.
  const auto is_foreign = [](char c) { return c <= ' ' || c == ',' || c == 'x' || c == 'X'; };
  const std::string word(begin, std::find_if(begin, end, is_foreign));
  char* next;
  errno = 0;
  number = strtod_l(word.c_str(), &next, kPlainLocale);
  if (next == word.c_str() || word[0] == '+') return {begin, std::errc::invalid_argument};
  const bool is_lost = errno == ERANGE && (number == 0 || std::isinf(number));
  return {begin + (next - word.c_str()), is_lost ? std::errc::result_out_of_range : std::errc{}};
}
#endif

}  // namespace softmargin
