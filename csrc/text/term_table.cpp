#include "text/term_table.hpp"

#include <random>
#include <stdexcept>

namespace softmargin {

const std::array<uint64_t, 6> Fingerprint::kKeys = [] {
  std::random_device device;
  std::array<uint64_t, 6> keys;
  for (uint64_t& key : keys) key = std::uniform_int_distribution<uint64_t>()(device);
  return keys;
}();

void TermTable::refuse_more() { throw std::invalid_argument("There are over 2³¹ − 1 terms."); }

void TermTable::grow() {
  if (size_ == kMaxTerms) refuse_more();
  const size_t count = std::max<size_t>(count_ * (count_ < 32768 ? 4 : 2), 64);
  const Buffer<Bucket> old = std::exchange(buckets_, Buffer<Bucket>(count));
  count_ = count;
  for (size_t at = 0; at < old.size(); ++at) {
    const auto& [parts, numbers] = old[at];
    for (int slot = 0; slot < 4 && numbers[slot] != 0; ++slot) {
      place({parts[0][slot], parts[1][slot], parts[2][slot]}, numbers[slot] - 1);
    }
  }
}

}  // namespace softmargin
