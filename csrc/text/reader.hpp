// What one thread needs to turn documents into occurrences.
#pragma once

#include "text/numbering.hpp"
#include "text/sorter.hpp"

namespace softmargin {

// One kind of term, and its columns: those of a vocabulary, if there is one, or else hashed.
struct Family {
  Analysis analysis;
  const TermIndex* vocabulary = nullptr;
  Hashing hashing;

  size_t columns() const { return vocabulary ? vocabulary->table.size() : hashing.columns; }
};

// Results last until the next call.
class Reader {
 public:
  Bag bag(std::string_view document, const Family& family, Team& team);
  // In the order of the text, by the lexicon's numbers.
  std::span<Occurrence> learn(std::string_view document, const Analysis& analysis, Lexicon& lexicon,
                              Team& team);

 private:
  template <class Numbering>
  std::span<Occurrence> list(std::string_view document, const Analysis& analysis,
                             Numbering&& numbering, Team& team);

  Analyzer analyzer_;
  Sorter sort_;
  std::vector<Occurrence> occurrences_;
  size_t batches_ = 0;
};

// Shares documents among threads. work(thread, begin, end) gets ranges of them, where `thread` is
// below threads_for(documents, team).
size_t threads_for(std::span<const std::string_view> documents, const Team& team);
void share_out(std::span<const std::string_view> documents, Team& team,
               const std::function<void(size_t, size_t, size_t)>& work);

}  // namespace softmargin
