#include "engine/web/server.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <csignal>
#include <list>

#include "base/error.hpp"

namespace stint::web {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

constexpr std::size_t kMostConnections = 128;

// One request and its answer.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, const Handler& handler)
      : socket_(std::move(socket)), deadline_(socket_.get_executor()), handler_(handler) {}

  void start() {
    close_after(15s);
    http::async_read(socket_, buffer_, request_, [self = shared_from_this()](error_code error, std::size_t) {
      if (error != http::error::end_of_stream && error != asio::error::operation_aborted) self->answer(!error);
    });
  }

  [[nodiscard]] bool is_silent() const { return !has_answer_; }

  void close() {
    error_code ignored;
    socket_.close(ignored);
  }

 private:
  void close_after(std::chrono::seconds patience) {
    deadline_.expires_after(patience);
    deadline_.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) self->close();
    });
  }

  void answer(bool is_sound) {
    has_answer_ = true;
    auto made =
        is_sound
            ? handler_({std::string(request_.method_string()), std::string(request_.target()),
                        std::string(request_[http::field::host]), std::string(request_[http::field::authorization])})
            : Response{400, "text/plain", "Send a GET request without a body.\n"};
    response_.result(made.status);
    response_.set(http::field::content_type, made.type);
    for (const auto& [name, value] : made.headers) response_.set(name, value);
    response_.keep_alive(false);
    response_.content_length(made.body.size());
    if (request_.method() != http::verb::head) response_.body() = std::move(made.body);
    close_after(300s);  // A large campaign's first view, through a slow tunnel.
    http::async_write(socket_, response_, [self = shared_from_this()](error_code, std::size_t) { self->close(); });
  }

  tcp::socket socket_;
  asio::steady_timer deadline_;
  const Handler& handler_;
  boost::beast::flat_buffer buffer_;
  http::request<http::empty_body> request_;
  http::response<http::string_body> response_;
  bool has_answer_ = false;
};

class Listener {
 public:
  Listener(asio::io_context& context, int port, const Handler& handler)
      : acceptor_(context), pause_(context), handler_(handler) {
    try {
      acceptor_ = tcp::acceptor(context, {asio::ip::address_v4::loopback(), static_cast<std::uint16_t>(port)});
    } catch (const boost::system::system_error& error) {
      throw Failure("cannot listen on port {}: {}. Give --port another number, or leave it out for any free port.",
                    port, error.code().message());
    }
  }

  [[nodiscard]] int port() const { return acceptor_.local_endpoint().port(); }

  void accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (error) {
        pause_.expires_after(100ms);
        return pause_.async_wait([this](error_code) { accept(); });
      }
      make_room();
      const auto connection = std::make_shared<Connection>(std::move(socket), handler_);
      open_.push_back(connection);
      connection->start();
      accept();
    });
  }

 private:
  // Anyone on this machine can connect, so idle connections must not crowd out the user's.
  void make_room() {
    open_.remove_if([](const auto& connection) { return connection.expired(); });
    if (open_.size() < kMostConnections) return;
    auto oldest = std::ranges::find_if(open_, [](const auto& connection) { return connection.lock()->is_silent(); });
    if (oldest == open_.end()) oldest = open_.begin();
    oldest->lock()->close();
    open_.erase(oldest);
  }

  tcp::acceptor acceptor_;
  asio::steady_timer pause_;
  const Handler& handler_;
  std::list<std::weak_ptr<Connection>> open_;
};

}  // namespace

void serve(int port, const std::function<void(int port)>& on_listening, const Handler& handler) {
  asio::io_context context(1);
  Listener listener(context, port, handler);
  asio::signal_set signals(context, SIGINT, SIGTERM);
  signals.async_wait([&](error_code, int) { context.stop(); });
  listener.accept();
  on_listening(listener.port());
  context.run();
}

}  // namespace stint::web
