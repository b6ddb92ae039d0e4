#include "engine/store/sqlite.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cerrno>

namespace stint::store {

std::string Row::text(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return bytes != nullptr ? bytes : "";
}

std::int64_t Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::optional<std::int64_t> Row::optional_integer(int column) const {
  if (sqlite3_column_type(statement_, column) == SQLITE_NULL) return std::nullopt;
  return integer(column);
}

Sqlite::Sqlite(std::filesystem::path file, bool may_write)
    : file_(std::move(file)), connection_(nullptr, sqlite3_close_v2) {
  // SQLite would make it 0644, which shuts out a group that the umask lets in.
  if (may_write && file_ != ":memory:") {
    if (const int made = ::open(file_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666); made >= 0) ::close(made);
  }
  open(may_write, nullptr);
  // Lustre without `flock` has no locks at all. The lease alone then keeps writers apart.
  if (sqlite3_exec(connection_.get(), "PRAGMA schema_version", nullptr, nullptr, nullptr) == SQLITE_IOERR &&
      sqlite3_system_errno(connection_.get()) == ENOSYS)
    open(may_write, "unix-none");
}

// A reader never writes. Where locks hold on one host only, it would take a commit in progress for that of a dead
// writer, and undo it.
void Sqlite::open(bool may_write, const char* locking) {
  constexpr int kPatienceMs = 30'000;
  sqlite3* opened = nullptr;
  const int access = may_write ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
  const int code = sqlite3_open_v2(file_.c_str(), &opened, access | SQLITE_OPEN_NOMUTEX, locking);
  connection_.reset(opened);
  check(code);
  sqlite3_busy_timeout(opened, kPatienceMs);
}

int Sqlite::outwait_commit(const std::function<int()>& call) {
  constexpr int kMostTries = 40;
  for (int tries = 1;; ++tries) {
    const int code = call();
    if (code != SQLITE_READONLY || sqlite3_extended_errcode(connection_.get()) != SQLITE_READONLY_ROLLBACK) return code;
    if (tries == kMostTries)
      throw Damaged("{} is in the middle of a change. Try again; if its writer has died, `stint run` mends it.",
                    file_.string());
    sqlite3_sleep(50);
  }
}

void Sqlite::check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return;
  const std::string reason = sqlite3_errmsg(connection_.get());
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
      sqlite3_extended_errcode(connection_.get()) == SQLITE_READONLY_DBMOVED) {
    throw Damaged("{} is damaged: {}. `stint run` rebuilds it.", file_.string(), reason);
  }
  throw Failure("cannot use {}: {}", file_.string(), reason);
}

void Sqlite::run(const char* sql, std::initializer_list<Value> values, const std::function<void(const Row&)>& on_row) {
  auto known = statements_.find(sql);
  if (known == statements_.end()) {
    sqlite3_stmt* prepared = nullptr;
    check(outwait_commit([&] { return sqlite3_prepare_v2(connection_.get(), sql, -1, &prepared, nullptr); }));
    known = statements_.try_emplace(sql, prepared, sqlite3_finalize).first;
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(known->second.get(), sqlite3_reset);
  int position = 0;
  for (const auto& value : values) {
    ++position;
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      check(sqlite3_bind_text64(statement.get(), position, text->empty() ? "" : text->data(), text->size(),
                                SQLITE_STATIC, SQLITE_UTF8));
    } else if (const auto number = std::get<0>(value)) {
      check(sqlite3_bind_int64(statement.get(), position, *number));
    } else {
      check(sqlite3_bind_null(statement.get(), position));
    }
  }
  int code = outwait_commit([&] { return sqlite3_step(statement.get()); });
  for (; code == SQLITE_ROW; code = sqlite3_step(statement.get())) {
    if (on_row) on_row(Row(statement.get()));
  }
  check(code);
}

void Sqlite::run_script(const char* sql) { check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr)); }

bool Sqlite::is_in_transaction() const { return sqlite3_get_autocommit(connection_.get()) == 0; }

}  // namespace stint::store
