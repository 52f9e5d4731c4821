// Turns batches of documents into bags.
//
// To learn a vocabulary, each thread numbers terms in a lexicon of its own. The lexicons are
// then sorted together, so the columns depend neither on the threads nor on the documents' order.
#pragma once

#include <deque>
#include <optional>

#include "text/reader.hpp"

namespace softmargin {

struct Counted {
  Bags bags;
  Buffer<char> vocabulary;  // if it was learnt
};

class Counter {
 public:
  // One that learns uses only the family's analysis.
  Counter(const Family& family, bool learns, const Supervision& supervision)
      : family_(family), learns_(learns), team_(supervision) {}

  void add(std::span<const std::string_view> documents);
  [[nodiscard]] Counted finish();

 private:
  struct alignas(2 * kLineBytes) Worker {
    std::optional<Reader> reader{std::in_place};
    Lexicon lexicon;
    Arena<Occurrence> memory;
  };

  void renumber(std::span<const Buffer<Occurrence>> occurrences);

  Family family_;
  bool learns_;
  Team team_;
  std::deque<Worker> workers_;
  Bags bags_;
  std::vector<uint16_t> worker_of_row_;
};

}  // namespace softmargin
