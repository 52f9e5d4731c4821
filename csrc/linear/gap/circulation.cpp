#include "linear/gap/circulation.hpp"

#include <algorithm>
#include <vector>

namespace softmargin {
namespace {

class FlowNetwork {
 public:
  FlowNetwork(const double* flow, size_t nodes, size_t stride)
      : edges_(nodes), surplus_(nodes), reached_by_(nodes) {
    for (size_t from = 0; from < nodes; ++from) {
      for (size_t to = 0; to < nodes; ++to) {
        const double amount = flow[from * stride + to];
        if (!(amount > 0)) continue;
        edges_[from].push_back({from, to, amount});
        surplus_[from] += amount;
        surplus_[to] -= amount;
      }
    }
  }

  // Each path empties an edge or settles a node, so the loop ends.
  void remove_surplus(size_t source) {
    while (surplus_[source] > 0) {
      const Edge* last = find_path(source);
      if (!last) return;  // What is left is rounding error.
      double amount = std::min(surplus_[source], -surplus_[last->to]);
      for (const Edge* edge = last; edge; edge = reached_by_[edge->from]) {
        amount = std::min(amount, edge->amount);
      }
      for (Edge* edge = reached_by_[last->to]; edge; edge = reached_by_[edge->from]) {
        edge->amount -= amount;
      }
      surplus_[source] -= amount;
      surplus_[last->to] += amount;
    }
  }

  void write_shares(double* flow, size_t stride) const {
    for (const auto& outgoing : edges_) {
      for (const Edge& edge : outgoing) {
        double& original = flow[edge.from * stride + edge.to];
        original = edge.amount / original;
      }
    }
  }

 private:
  struct Edge {
    size_t from, to;
    double amount;
  };

  // Breadth-first, to the nearest node that receives too much. Returns the path's last edge.
  const Edge* find_path(size_t source) {
    for (const size_t node : queue_) reached_by_[node] = nullptr;
    queue_.assign(1, source);
    for (size_t at = 0; at < queue_.size(); ++at) {
      for (Edge& edge : edges_[queue_[at]]) {
        if (edge.amount == 0 || edge.to == source || reached_by_[edge.to]) continue;
        reached_by_[edge.to] = &edge;
        queue_.push_back(edge.to);
        if (surplus_[edge.to] < 0) return &edge;
      }
    }
    return nullptr;
  }

  std::vector<std::vector<Edge>> edges_;
  std::vector<double> surplus_;
  std::vector<Edge*> reached_by_;
  std::vector<size_t> queue_;
};

}  // namespace

void replace_by_circulating_shares(double* flow, size_t nodes, size_t stride) {
  FlowNetwork network(flow, nodes, stride);
  for (size_t node = 0; node < nodes; ++node) network.remove_surplus(node);
  network.write_shares(flow, stride);
}

}  // namespace softmargin
