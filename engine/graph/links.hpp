#pragma once

#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "engine/graph/layout.hpp"

namespace stint::graph {

// One end of an edge, as seen from the other.
struct Link {
  JobId job;
  std::uint32_t condition;  // 0 for a plain edge.
};

// The links of each node in one direction, in flat arrays.
struct Adjacency {
  std::vector<std::uint32_t> start;
  std::vector<Link> links;

  [[nodiscard]] std::span<const Link> of(JobId node) const {
    return {links.data() + start[node], links.data() + start[node + 1]};
  }
};

// A job's parents or children, with each barrier replaced by the jobs beyond it.
class Links {
 public:
  class Iterator {
   public:
    // NOLINTBEGIN(readability-identifier-naming): the standard library looks for these names.
    using value_type = Link;
    using difference_type = std::ptrdiff_t;
    // NOLINTEND(readability-identifier-naming)

    Iterator() = default;
    Iterator(const Adjacency& all, std::span<const Link> direct, std::span<const Link> barriers)
        : all_(&all), run_(direct), barriers_(barriers) {
      settle();
    }

    const Link& operator*() const { return run_.front(); }
    const Link* operator->() const { return run_.data(); }
    Iterator& operator++() {
      run_ = run_.subspan(1);
      settle();
      return *this;
    }
    Iterator operator++(int) { return std::exchange(*this, ++Iterator(*this)); }
    bool operator==(const Iterator& other) const {
      return run_.size() == other.run_.size() && barriers_.size() == other.barriers_.size();
    }

   private:
    void settle() {
      for (; run_.empty() && !barriers_.empty(); barriers_ = barriers_.subspan(1))
        run_ = all_->of(barriers_.front().job);
    }

    const Adjacency* all_ = nullptr;
    std::span<const Link> run_;
    std::span<const Link> barriers_;
  };

  Links(const Adjacency& all, std::span<const Link> direct, std::span<const Link> barriers)
      : all_(&all), direct_(direct), barriers_(barriers) {}

  [[nodiscard]] Iterator begin() const { return {*all_, direct_, barriers_}; }
  [[nodiscard]] static Iterator end() { return {}; }
  [[nodiscard]] bool empty() const { return direct_.empty() && barriers_.empty(); }
  [[nodiscard]] std::size_t size() const {
    auto count = direct_.size();
    for (const auto& barrier : barriers_) count += all_->of(barrier.job).size();
    return count;
  }

 private:
  const Adjacency* all_;
  std::span<const Link> direct_;
  std::span<const Link> barriers_;
};

}  // namespace stint::graph

// Its iterators point into the graph, and so outlive it.
template <>
inline constexpr bool std::ranges::enable_borrowed_range<stint::graph::Links> = true;
