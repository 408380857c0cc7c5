#include <whorl/emulator/exchange.h>

#include <set>
#include <utility>

namespace whorl::emulator {
namespace {

bool has_ended(MPI_Request& request) {
  int ended = 1;
  if (request != MPI_REQUEST_NULL) MPI_Test(&request, &ended, MPI_STATUS_IGNORE);
  return ended != 0;
}

}  // namespace

void Exchange::send(int peer, int kind, const void* data, std::size_t bytes) {
  const auto* first = static_cast<const std::byte*>(data);
  Message& message = sends_.emplace_back(Message{.peer = peer, .kind = kind, .bytes = {first, first + bytes}});
  if (peer == rank_) return;
  message.matched = true;
  MPI_Issend(message.bytes.data(), static_cast<int>(bytes), MPI_BYTE, peer, kind, communicator_, &message.request);
}

const Exchange::Bytes& Exchange::receive(int peer, int kind, std::size_t bytes) {
  return receives_.emplace_back(Message{.peer = peer, .kind = kind, .bytes = Bytes(bytes, std::byte{0xff})}).bytes;
}

Exchange::Bytes& Exchange::destination(Message& receive, int kind, std::size_t bytes) {
  receive.matched = true;
  if (kind == receive.kind && bytes == receive.bytes.size()) return receive.bytes;
  mismatch_ = "Rank " + std::to_string(rank_) + " expected " + std::to_string(receive.bytes.size()) +
              " bytes from rank " + std::to_string(receive.peer) + ", which sent " + std::to_string(bytes) +
              (kind == receive.kind ? "." : " in another kind of NCCL call.");
  receive.rejected.resize(bytes);
  return receive.rejected;
}

void Exchange::match_own(Message& receive) {
  for (Message& send : sends_) {
    if (std::exchange(send.matched, true)) continue;
    destination(receive, send.kind, send.bytes.size()) = send.bytes;
    return;
  }
  receive.matched = true;
  mismatch_ = "A rank receives from itself, but sends nothing in the same group.";
}

void Exchange::match_remote(Message& receive) {
  int found = 0;
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Status status;
  MPI_Improbe(receive.peer, MPI_ANY_TAG, communicator_, &found, &message, &status);
  if (found == 0) return;
  int bytes = 0;
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  MPI_Imrecv(destination(receive, status.MPI_TAG, bytes).data(), bytes, MPI_BYTE, &message, &receive.request);
}

bool Exchange::poll() {
  bool ended = true;
  std::set<int> silent;  // a later receive must not overtake one that still waits for the same peer
  for (Message& receive : receives_) {
    if (!receive.matched && receive.peer == rank_) match_own(receive);
    if (!receive.matched && !silent.contains(receive.peer)) match_remote(receive);
    if (!receive.matched) silent.insert(receive.peer);
    ended = receive.matched && has_ended(receive.request) && ended;
  }
  for (Message& send : sends_) {
    if (!send.matched) mismatch_ = "A rank sends to itself, but receives nothing in the same group.";
    ended = has_ended(send.request) && ended;
  }
  return ended;
}

void Exchange::abandon() {
  // MPI cannot take back a message under way, and may go on using its buffer.
  static auto* const buffers = new std::vector<Bytes>;
  for (auto* messages : {&sends_, &receives_}) {
    for (Message& message : *messages) {
      if (message.request == MPI_REQUEST_NULL) continue;
      MPI_Request_free(&message.request);
      buffers->push_back(std::move(message.bytes));
      buffers->push_back(std::move(message.rejected));
    }
  }
}

}  // namespace whorl::emulator
