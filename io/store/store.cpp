#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <whorl/io/store/listener.h>
#include <whorl/io/store/session.h>
#include <whorl/io/store/store.h>

#include <asio/generic/stream_protocol.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/steady_timer.hpp>
#include <csignal>
#include <thread>

namespace whorl::io {
namespace detail {
namespace {

using Socket = asio::generic::stream_protocol::socket;

constexpr std::size_t read_bytes = std::size_t{1} << 16;

/// Sends as much of the text as the socket takes without blocking.
void say_at_once(int socket, const std::string& error) {
  const std::string text = Reply::error(error).text;
  send(socket, text.data(), text.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/// The owner must still be able to open files when the store is at its limit.
Index connections_allowed(Index asked) {
  constexpr rlim_t spare = 128;
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return asked;
  return static_cast<Index>(std::min(static_cast<rlim_t>(asked), files.rlim_cur - std::min(spare, files.rlim_cur / 2)));
}

/// Reads nothing while a reply is on its way, so a client that does not read holds up only itself.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Socket socket, TensorMap& tensor_map, std::list<Unconfirmed>& unconfirmed, std::atomic<Index>& clients)
      : socket_(std::move(socket)),
        timer_(socket_.get_executor()),
        patience_(tensor_map.limits().patience),
        session_(tensor_map, unconfirmed),
        clients_(clients) {
    ++clients_;
  }
  ~Connection() { --clients_; }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void read() {
    if (!session_.parser().is_between_requests() && !session_.parser().is_lost()) start_timer();
    socket_.async_read_some(asio::buffer(buffer_), [self = shared_from_this()](asio::error_code error, std::size_t n) {
      error ? self->end(error) : self->received(n);
    });
  }

 private:
  void received(std::size_t bytes) {
    if (!session_.parser().is_lost()) stop_timer();
    input_ = {buffer_.data(), bytes};
    answer();
  }

  void answer() {
    std::optional<Reply> reply = session_.answer(input_);
    if (!reply) {
      read();
      return;
    }
    reply_ = std::move(*reply);
    unsent_ = {asio::buffer(reply_.text)};
    if (reply_.blob) unsent_ = {asio::buffer(reply_.text), asio::buffer(reply_.blob->bytes), asio::buffer("\r\n", 2)};
    char next = 0;
    has_hung_up_ = recv(socket_.native_handle(), &next, 1, MSG_PEEK | MSG_DONTWAIT) == 0;
    write();
  }

  void write() {
    start_timer();
    socket_.async_write_some(unsent_, [self = shared_from_this()](asio::error_code error, std::size_t bytes) {
      if (!error) self->sent(bytes);
    });
  }

  void sent(std::size_t bytes) {
    stop_timer();
    for (asio::const_buffer& part : unsent_) {
      const std::size_t taken = std::min(bytes, part.size());
      part += taken;
      bytes -= taken;
    }
    if (asio::buffer_size(unsent_) > 0) {
      write();
      return;
    }
    reply_ = {};
    if (session_.parser().is_lost()) {
      // Closing with bytes unread could take the error from the client, so they are drained for a while.
      shutdown(socket_.native_handle(), SHUT_WR);
      start_timer();
    }
    answer();
  }

  /// A client that leaves a reply unread resets the connection instead of ending it.
  void end(asio::error_code cause) {
    if (cause != asio::error::eof) return;
    if (!has_hung_up_) session_.confirm();
    if (!session_.parser().is_between_requests())
      say_at_once(socket_.native_handle(), "ERR The request ends half way.");
  }

  void start_timer() {
    timer_.expires_after(std::chrono::duration_cast<asio::steady_timer::duration>(patience_));
    timer_.async_wait([weak = weak_from_this(), turn = ++turn_](asio::error_code cancelled) {
      const auto self = weak.lock();
      if (!cancelled && self && self->turn_ == turn) self->give_up();
    });
  }

  void stop_timer() { ++turn_; }

  void give_up() {
    if (reply_.text.empty()) {
      say_at_once(socket_.native_handle(),
                  fmt::format("ERR The rest of the request did not come within {:g} s.", patience_.count()));
    }
    asio::error_code ignored;
    socket_.close(ignored);  // NOLINT(bugprone-unused-return-value): it is that same code
  }

  Socket socket_;
  asio::steady_timer timer_;
  std::chrono::duration<double> patience_;
  Index turn_ = 0;  ///< A timer from an earlier turn is out of date.
  Session session_;
  std::atomic<Index>& clients_;
  std::vector<char> buffer_ = std::vector<char>(read_bytes);
  std::string_view input_;
  Reply reply_;
  std::array<asio::const_buffer, 3> unsent_;
  bool has_hung_up_ = false;  ///< Before its last reply was written.
};

}  // namespace

class Server {
 public:
  Server(TensorMap& tensor_map, const std::string& listen)
      : listener(listen),
        tensor_map_(tensor_map),
        most_clients_(connections_allowed(tensor_map.limits().connections)),
        door_(context_, fcntl(listener.descriptor(), F_DUPFD_CLOEXEC, 0)),
        pause_(context_) {
    wait_for_clients();
    thread_ = std::thread([this] { serve(); });
  }

  ~Server() {
    context_.stop();
    thread_.join();
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  Listener listener;
  std::atomic<Index> clients = 0;

 private:
  void serve() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);  // signals are for the owner
    while (!context_.stopped()) {
      try {
        context_.run();
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): that client's connection is closed by now
      }
    }
  }

  void wait_for_clients() {
    door_.async_wait(asio::posix::descriptor_base::wait_read, [this](asio::error_code) { accept(); });
  }

  /// Asio's own accept would let child processes inherit the socket.
  void accept() {
    const int client = listener.accept();
    if (client < 0 && errno != EAGAIN) {
      pause_.expires_after(std::chrono::milliseconds(20));  // out of descriptors, most likely
      pause_.async_wait([this](asio::error_code) { accept(); });
      return;
    }
    wait_for_clients();
    if (client < 0) return;
    Socket socket(context_, asio::generic::stream_protocol(AF_UNSPEC, 0), client);
    if (clients < most_clients_) {
      std::make_shared<Connection>(std::move(socket), tensor_map_, unconfirmed_, clients)->read();
      return;
    }
    say_at_once(client, fmt::format("ERR This store takes at most {} connections. Raise its {}{}.", most_clients_,
                                    "max-connections"_option,
                                    most_clients_ < tensor_map_.limits().connections ? " and ulimit -n" : ""));
  }

  TensorMap& tensor_map_;
  Index most_clients_;
  std::list<Unconfirmed> unconfirmed_;
  asio::io_context context_;
  asio::posix::stream_descriptor door_;
  asio::steady_timer pause_;
  std::thread thread_;
};

}  // namespace detail

Store::Store(const std::string& listen, const StoreLimits& limits)
    : TensorMap(limits), server_(std::make_unique<detail::Server>(*this, listen)) {}

Store::~Store() = default;

const std::string& Store::address() const { return server_->listener.address(); }

const std::string& Store::warning() const { return server_->listener.warning(); }

Index Store::clients() const { return server_->clients; }

}  // namespace whorl::io
