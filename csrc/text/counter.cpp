#include "text/counter.hpp"

#include "text/vocabulary.hpp"

namespace softmargin {

void Counter::add(std::span<const std::string_view> documents) {
  const size_t first_row = bags_.rows.size();
  bags_.rows.resize(first_row + documents.size());
  worker_of_row_.resize(bags_.rows.size());
  workers_.resize(std::max(workers_.size(), threads_for(documents, team_)));

  share_out(documents, team_, [&](size_t thread, size_t begin, size_t end) {
    auto& [reader, lexicon, memory] = workers_[thread];
    for (size_t at = begin; at < end; ++at) {
      const Bag bag = learns_ ? Bag(reader->learn(documents[at], family_.analysis, lexicon, team_))
                              : reader->bag(documents[at], family_, team_);
      Bag& stored = bags_.rows[first_row + at] = bag;
      stored.first = memory.allocate(bag.size);
      std::ranges::copy(bag.occurrences(), stored.first);
      worker_of_row_[first_row + at] = thread;
    }
  });
}

Counted Counter::finish() {
  std::vector<Lexicon*> lexicons;
  for (Worker& worker : workers_) {
    worker.reader.reset();
    lexicons.push_back(&worker.lexicon);
    bags_.memory.push_back(std::move(worker.memory));
  }
  if (!learns_) {
    bags_.columns = family_.columns();
    return {std::move(bags_), {}};
  }
  MergedLexicons merged = merge(lexicons, team_);
  bags_.columns = merged.terms;
  renumber(merged.occurrences);
  return {std::move(bags_), std::move(merged.vocabulary)};
}

void Counter::renumber(std::span<const Buffer<Occurrence>> occurrences) {
  team_.for_ranges(bags_.rows.size(), grain_for(bags_.mean_size()), [&](size_t begin, size_t end) {
    Sorter sort;
    for (size_t row = begin; row < end; ++row) {
      const Occurrence* merged = occurrences[worker_of_row_[row]].data();
      const std::span<Occurrence> own = bags_.rows[row].occurrences();
      for (Occurrence& occurrence : own) occurrence = merged[column_of(occurrence)];
      sort(own, team_);
      bags_.rows[row] = Bag(own);
    }
  });
}

}  // namespace softmargin
