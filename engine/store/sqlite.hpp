#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "base/error.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace stint::store {

// The file is no sound database. It can be rebuilt from the records.
class Damaged : public Failure {
 public:
  using Failure::Failure;
};

class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
  [[nodiscard]] std::string text(int column) const;
  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] std::optional<std::int64_t> optional_integer(int column) const;

 private:
  sqlite3_stmt* statement_;
};

// A connection that keeps its statements prepared. Values are always bound, never pasted into SQL.
class Sqlite {
 public:
  using Value = std::variant<std::optional<std::int64_t>, std::string_view>;

  Sqlite(std::filesystem::path file, bool may_write);

  // `sql` is a literal with one statement.
  void run(const char* sql, std::initializer_list<Value> values = {},
           const std::function<void(const Row&)>& on_row = {});
  void run_script(const char* sql);
  [[nodiscard]] bool is_in_transaction() const;

 private:
  void open(bool may_write, const char* locking);
  // Repeats the call while a commit that no lock shows is under way.
  int outwait_commit(const std::function<int()>& call);
  void check(int code) const;

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

}  // namespace stint::store
