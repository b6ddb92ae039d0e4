#pragma once

#include <list>
#include <unordered_map>

#include "engine/journal/records.hpp"
#include "engine/journal/segments.hpp"

namespace stint::journal {

// One node's right to add to a batch. Turns are numbered from 1.
struct Turn {
  int batch = 0;
  int number = 0;
};

// The journals of a pool's jobs, which share a few files in pool/ in place of a folder each.
//
// The daemon writes a batch as a segment of its own, with the jobs' first entries. One node at a time has a turn at it,
// and appends later entries to that turn's file. Anybody else who would change a job first closes its part in the
// batch, and the journal goes on in the job's folder:
//
// 1. The closer makes the job's fence, and then reads the batch.
// 2. It links the number of entries that it has found as the job's cut. The first cut stands.
// 3. A node looks for the fence after each entry that it has appended. With no fence, every closer will count that
//    entry. Otherwise the cut says whether it stands.
class Batches {
 public:
  Batches(host::Host& host, const Layout& layout)
      : host_(host), folder_(layout.pool()), orders_(host, folder_ / "orders") {}
  // A copy starts with an empty cache, since it may be for another thread.
  Batches(const Batches& other) : host_(other.host_), folder_(other.folder_), orders_(other.orders_) {}
  Batches& operator=(const Batches&) = delete;
  ~Batches() = default;

  // Writes a new batch and returns its number. Only the lease holder may. `orders` has the first entries of those of
  // its jobs that have no journal yet.
  int add(const BatchHead& head, std::vector<Block> orders);
  // Call it once no job's journal starts in the batch any more. The batch's logs stay.
  void remove(int batch);
  [[nodiscard]] std::vector<int> numbers() const { return orders_.numbers(); }
  [[nodiscard]] std::optional<BatchHead> head(int batch) const;
  // Whether the campaign has ever had a batch.
  bool are_in_use();

  struct Part {
    Block block;
    bool is_closed = false;
  };
  // The entries that stand, if the job's journal starts in a batch.
  std::optional<Part> find(const std::string& job);
  // Lets the journal go on in the job's folder.
  void close(const std::string& job, int batch);
  [[nodiscard]] bool is_closed(const std::string& job, int batch) const;
  [[nodiscard]] Strings closed_jobs(int batch) const;

  // Begins the batch's next turn. Nothing if another node has the turn.
  std::optional<Turn> take(int batch, const std::string& holder);
  // `is_finished` tells other nodes that they need not look.
  void give_back(const Turn& turn, bool is_finished);
  // False if the entry does not stand, since the job was closed first.
  bool append(const Turn& turn, const std::string& job, int number, const std::string& text,
              host::Durability durability);
  [[nodiscard]] host::Path file_of(const Turn& turn) const;
  // Appends an attempt's script and log, if small, to the turn's file of logs. Returns the originals that the caller
  // may now delete.
  std::vector<host::Path> stow(const Turn& turn, const Layout& layout, const std::string& job, int attempt);

  // How far a reader has got in a batch's turns.
  struct Cursor {
    int turn = 0;
    std::int64_t offset = 0;
    bool is_given_back = true;
    bool is_finished = false;
  };
  // The jobs that have entries or files beyond the cursor, which it moves to the end.
  Strings news(int batch, Cursor& cursor) const;
  enum class State { free, taken, finished };
  // Cheap: it reads only the last bytes of the last turn.
  [[nodiscard]] State state_of(int batch) const;

 private:
  struct Loaded {
    int batch = 0;
    Cursor cursor;
    std::unordered_map<std::string, Block> blocks;
    std::unordered_map<std::string, std::string> file_lists;  // Parsed only for a job that is asked for.
  };
  using OnLine = std::function<void(std::string_view job, int number, std::string_view text)>;

  [[nodiscard]] host::Path fence(const std::string& job, int batch) const;
  // The last turn's number, and its closing word (given_back or finished) if it has ended.
  [[nodiscard]] std::pair<int, std::string> last_turn(int batch) const;
  void read_on(int batch, Cursor& cursor, const OnLine& on_line) const;
  Loaded* loaded_with(const std::string& job);
  Block latest(Loaded& loaded, const std::string& job) const;
  std::size_t cut(Loaded& loaded, const std::string& job);

  host::Host& host_;
  host::Path folder_;
  Segments orders_;
  bool are_in_use_ = false;
  std::list<Loaded> loaded_;  // The last used comes first.
};

}  // namespace stint::journal
