// Most of the work of a CRC-32, done with exclusive-ors of whole cache lines.
//
// x³⁰⁰ + x¹⁵⁵ + x¹¹⁷ + x⁸⁹ + 1 is a multiple of the CRC's polynomial, as Russell's "Chorba" method
// observes. Squaring a polynomial over GF(2) doubles its exponents, so that holds with x⁵¹², a
// cache line, in the place of x. Dividing a message by that multiple leaves its CRC as it was.
#pragma once

#include <string>
#include <string_view>

namespace softmargin {

// At most 20 KB whose CRC, from a register of zeros, is the message's from a register of ones.
// The message must be that long.
[[nodiscard]] std::string crc_remainder(std::string_view message);

}  // namespace softmargin
