#include "text/reader.hpp"

namespace softmargin {
namespace {

size_t ranges_in(std::span<const std::string_view> documents) {
  size_t bytes = 0;
  for (const std::string_view document : documents) bytes += document.size() + 16;
  return std::min(bytes / 16384 + 1, documents.size());
}

}  // namespace

template <class Numbering>
std::span<Occurrence> Reader::list(std::string_view document, const Analysis& analysis,
                                   Numbering&& numbering, Team& team) {
  size_t count = 0;
  const auto number = [&](Analyzer::Terms terms) {
    if (++batches_ % 32 == 0) team.checkpoint();
    if (count + terms.size() > occurrences_.size()) {
      occurrences_.resize(count + count / 2 + Analyzer::kBatch);
    }
    count = numbering(terms, occurrences_.data() + count) - occurrences_.data();
  };
  analyzer_.analyze(document, analysis, number, &team);
  return {occurrences_.data(), count};
}

Bag Reader::bag(std::string_view document, const Family& family, Team& team) {
  const std::span<Occurrence> occurrences =
      family.vocabulary ? list(document, family.analysis, *family.vocabulary, team)
                        : list(document, family.analysis, family.hashing, team);
  sort_(occurrences, team);
  return Bag(occurrences);
}

std::span<Occurrence> Reader::learn(std::string_view document, const Analysis& analysis,
                                    Lexicon& lexicon, Team& team) {
  return list(document, analysis, lexicon, team);
}

size_t threads_for(std::span<const std::string_view> documents, const Team& team) {
  return std::min(team.threads(), ceil_div(ranges_in(documents), 4));
}

void share_out(std::span<const std::string_view> documents, Team& team,
               const std::function<void(size_t, size_t, size_t)>& work) {
  const size_t count = documents.size(), ranges = ranges_in(documents);
  std::atomic<size_t> next = 0;
  team.for_each(threads_for(documents, team), [&](size_t thread) {
    for (size_t range; (range = next++) < ranges;) {
      work(thread, count * range / ranges, count * (range + 1) / ranges);
    }
  });
}

}  // namespace softmargin
