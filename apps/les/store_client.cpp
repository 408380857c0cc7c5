#include <hiredis/hiredis.h>
#include <sys/time.h>
#include <whorl/apps/les/store_client.h>
#include <whorl/core/check.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>

namespace whorl::les {
namespace {

using Seconds = std::chrono::duration<double>;

std::string_view text_of(const redisReply& reply) { return {reply.str, reply.len}; }

timeval to_timeval(double seconds) {
  const auto microseconds = static_cast<Index>(std::clamp(seconds, 1e-3, 1e6) * 1e6);
  return {.tv_sec = microseconds / 1'000'000, .tv_usec = microseconds % 1'000'000};
}

}  // namespace

StoreClient::StoreClient(const std::string& address, double patience)
    : address_(io::StoreAddress::parse(address)), context_(nullptr, redisFree) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // hiredis writes with write()
  const timeval timeout = to_timeval(patience);
  context_.reset(address_.is_unix() ? redisConnectUnixWithTimeout(address_.path.c_str(), timeout)
                                    : redisConnectWithTimeout(address_.host.c_str(), address_.port, timeout));
  if (!context_) throw std::bad_alloc();
  if (context_->err != 0 || redisSetTimeout(context_.get(), timeout) != REDIS_OK)
    fail<StoreGone>("There is no store at {}: {}.", address_.text(), std::string_view(context_->errstr));
  send({"PING"}, REDIS_REPLY_STATUS);
}

void StoreClient::put(const std::string& key, const io::WireTensor& tensor) {
  queue_put(key, tensor);
  wait_for_replies();
}

void StoreClient::queue_put(const std::string& key, const io::WireTensor& tensor) {
  std::vector<std::string> sizes;
  sizes.reserve(tensor.shape.size());
  for (const Index size : tensor.shape) sizes.push_back(std::to_string(size));
  std::vector<std::string_view> words{"AI.TENSORSET", key, name_of(tensor.type)};
  words.insert(words.end(), sizes.begin(), sizes.end());
  words.insert(words.end(), {"BLOB", tensor.bytes});
  queue(words, REDIS_REPLY_STATUS);
}

io::WireTensor StoreClient::get(const std::string& key) {
  const Reply reply = send({"AI.TENSORGET", key, "META", "BLOB"}, REDIS_REPLY_ARRAY);
  const std::span<redisReply* const> parts(reply->element, reply->elements);
  const auto type = parts.size() == 6 ? io::type_named(text_of(*parts[1])) : std::nullopt;
  if (!type) fail("What {} holds under '{}' is not a tensor.", address_.text(), key);
  io::WireTensor tensor{.type = *type, .bytes = std::string(text_of(*parts[5]))};
  for (const redisReply* size : std::span(parts[3]->element, parts[3]->elements)) tensor.shape.push_back(size->integer);
  tensor.check();
  return tensor;
}

bool StoreClient::exists(const std::string& key) { return send({"EXISTS", key}, REDIS_REPLY_INTEGER)->integer > 0; }

void StoreClient::queue_erase(const std::string& key) { queue({"DEL", key}, REDIS_REPLY_INTEGER); }

void StoreClient::wait_for(const std::string& key) {
  const auto start = std::chrono::steady_clock::now();
  while (!exists(key)) {
    const Seconds waited = std::chrono::steady_clock::now() - start;
    // Each poll may interrupt the trainer, on whose core the store answers, so polls are spaced out.
    std::this_thread::sleep_for(std::clamp(waited / 8, Seconds(200e-6), Seconds(5e-3)));
  }
}

void StoreClient::flush() {
  for (int is_done = 0; is_done == 0;) {
    if (redisBufferWrite(context_.get(), &is_done) != REDIS_OK) fail_as_gone();
  }
}

void StoreClient::wait_for_replies() {
  while (!pending_.empty()) next_reply();
}

StoreClient::Reply StoreClient::send(const std::vector<std::string_view>& words, int expected_type) {
  wait_for_replies();
  queue(words, expected_type);
  return next_reply();
}

void StoreClient::queue(const std::vector<std::string_view>& words, int expected_type) {
  std::vector<const char*> starts;
  std::vector<std::size_t> lengths;
  for (const std::string_view word : words) {
    starts.push_back(word.data());
    lengths.push_back(word.size());
  }
  if (redisAppendCommandArgv(context_.get(), static_cast<int>(words.size()), starts.data(), lengths.data()) != REDIS_OK)
    throw std::bad_alloc();
  pending_.push_back({std::string(words[0]), expected_type});
}

void StoreClient::fail_as_gone() const {
  fail<StoreGone>("The store at {} has gone: {}.", address_.text(), std::string_view(context_->errstr));
}

StoreClient::Reply StoreClient::next_reply() {
  const PendingReply pending = std::move(pending_.front());
  pending_.pop_front();
  void* received = nullptr;
  if (redisGetReply(context_.get(), &received) != REDIS_OK || received == nullptr) fail_as_gone();
  Reply reply(static_cast<redisReply*>(received), freeReplyObject);
  if (reply->type == pending.type) return reply;
  const std::string_view reason = reply->type == REDIS_REPLY_ERROR ? text_of(*reply) : "Its reply is of another kind.";
  const std::string message = fmt::format("The store at {} refused {}. {}", address_.text(), pending.command, reason);
  if (reason.starts_with("OOM")) throw OutOfMemory(message);
  throw Error(message);
}

}  // namespace whorl::les
