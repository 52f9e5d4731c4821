#include "io/checksum.hpp"

#include "base/buffer.hpp"
#include "base/pack.hpp"

namespace softmargin {

std::string crc_remainder(std::string_view message) {
  using Line = Pack<uint8_t, kLineBytes>;
  constexpr size_t kDegree = 300, kKept = 512;
  Buffer<uint8_t> quotient(kKept * kLineBytes);  // its latest lines, in a ring
  const auto slot = [ring = quotient.data()](size_t i) { return ring + i % kKept * kLineBytes; };
  const auto divided = [&, bytes = reinterpret_cast<const uint8_t*>(message.data())](size_t i) {
    const auto back = [&](size_t exponent) { return Line::load(slot(i - kDegree + exponent)); };
    return Line::map([](auto... terms) { return (terms ^ ...); },
                     Line::load(bytes + i * kLineBytes), back(155), back(117), back(89), back(0));
  };
  std::fill_n(slot(0 - kDegree), 4, 0xFF);  // Only the first line meets this: the register of ones.

  const size_t lines = message.size() / kLineBytes, first = lines - kDegree;
  for (size_t i = 0; i < first; ++i) divided(i).store(slot(i));
  std::string remainder(message.substr(first * kLineBytes));
  for (size_t i = first; i < lines; ++i) {
    divided(i).store(reinterpret_cast<uint8_t*>(&remainder[(i - first) * kLineBytes]));
    Line(0).store(slot(i));
  }
  return remainder;
}

}  // namespace softmargin
