// The store, through its sockets and from within.
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <whorl/io/store/address.h>
#include <whorl/io/store/store.h>
#include <whorl/tests/store/requests.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>

#include <thread>

namespace whorl::io {
namespace {

namespace fs = std::filesystem;
using test::error_of;
using test::request;
using test::set_bytes;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr double patient = 60;

class Client {
 public:
  explicit Client(const Store& store) {
    const StoreAddress address = StoreAddress::parse(store.address());
    socket_ = socket(address.is_unix() ? AF_UNIX : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (socket_ < 0) throw std::system_error(errno, std::generic_category(), "socket");
    sockaddr_un file{.sun_family = AF_UNIX};
    address.path.copy(file.sun_path, StoreAddress::longest_path);
    const sockaddr_in port{
        .sin_family = AF_INET, .sin_port = htons(address.port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(address.is_unix() ? connect(socket_, reinterpret_cast<const sockaddr*>(&file), sizeof file)
                                : connect(socket_, reinterpret_cast<const sockaddr*>(&port), sizeof port),
              0);
    const timeval timeout{.tv_sec = static_cast<time_t>(patient)};
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  }
  ~Client() { close(socket_); }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  void send(const std::string& bytes) const {
    EXPECT_EQ(::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL), std::ssize(bytes));
  }
  void stop_sending() const { shutdown(socket_, SHUT_WR); }
  void wait_for_reply() const {
    char byte = 0;
    EXPECT_EQ(recv(socket_, &byte, 1, MSG_PEEK), 1);
  }

  /// Empty once the store has closed the connection.
  std::string line() const {
    std::string text;
    for (char byte = 0; !text.ends_with("\r\n") && recv(socket_, &byte, 1, 0) == 1;) text += byte;
    return text;
  }
  std::string ask(const std::string& bytes) const {
    send(bytes);
    return line();
  }
  bool is_served() const { return ask(request({"PING"})) == "+PONG\r\n"; }

 private:
  int socket_;
};

bool comes_true(const std::function<bool()>& condition) {
  for (int i = 0; i < patient * 1000 && !condition(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return condition();
}

WireTensor number(double value) { return WireTensor::of(std::vector{value}, {1}); }

TEST(Store, WakesItsOwnerForTheKeysThatItAwaits) {
  Store store;
  const std::vector<std::string> keys{"a_state", "b_state"};
  EXPECT_THAT(store.wait_for_any(keys, 0.01), ElementsAre());
  const std::jthread solver([&] { Client(store).ask(set_bytes("b_state", 3, 7)); });
  EXPECT_THAT(store.wait_for_any(keys, patient), ElementsAre("b_state"));
  EXPECT_THAT(store.take("b_state")->floats(), ElementsAre(7, 7, 7));
  EXPECT_EQ(store.take("b_state"), nullptr);
}

TEST(Store, GivesTheOldestFirstAndErasesByPrefix) {
  TensorMap tensor_map;
  for (const char* key : {"b1", "a2", "a", "ab", "c", "b1"}) tensor_map.put(key, number(1));
  const auto oldest = [&] {
    return tensor_map.take_oldest([](auto&) { return true; }, 0).value_or(TensorMap::Item()).key;
  };
  EXPECT_EQ(oldest(), "a2");
  EXPECT_EQ(tensor_map.erase_prefix("a"), 2);
  EXPECT_EQ(oldest(), "c");
  EXPECT_EQ(oldest(), "b1");
  EXPECT_EQ(oldest(), "");
}

TEST(Store, HasASocketThatOnlyItsOwnerCanUseAndLeavesNothing) {
  const test::TemporaryFolder folder;
  for (const std::string& listen : {std::string(), "unix://" + folder / "s"}) {
    std::optional<Store> store(std::in_place, listen);
    const fs::path file = StoreAddress::parse(store->address()).path;
    EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    EXPECT_EQ(store->warning(), "");
    EXPECT_THAT(error_of([&] { const Store second(store->address()); }), HasSubstr("Another program is listening"));
    const Client client(*store);
    EXPECT_TRUE(client.is_served());
    store.reset();
    EXPECT_EQ(client.line(), "");
    EXPECT_FALSE(fs::exists(listen.empty() ? file.parent_path() : file));
  }
}

TEST(Store, RefusesAddressesThatItCannotUse) {
  const test::TemporaryFolder folder;
  test::write_file(folder / "notes", "kept");
  const auto refusal = [](const std::string& listen) { return error_of([&] { const Store store(listen); }); };
  EXPECT_THAT(refusal("unix://" + folder / "notes"), HasSubstr("is not a socket"));
  EXPECT_EQ(test::read_file(folder / "notes"), "kept");
  EXPECT_THAT(refusal("unix://" + folder / "absent/s"), HasSubstr("No such file"));
  EXPECT_THAT(refusal("unix://" + folder / std::string(100, 'x')), HasSubstr("at most 107 bytes"));
  for (const char* text : {"unix://", "/tmp/s", "70000", "a:1,b:2", "localhost"})
    EXPECT_THAT(error_of([&] { StoreAddress::parse(text); }), HasSubstr("is not the address of a store"));
  EXPECT_EQ(StoreAddress::parse("tcp://[::1]:80").text(), "[::1]:80");
}

TEST(Store, TakesAPortAloneAsLoopback) {
  const Store store("0");
  EXPECT_THAT(store.address(), StartsWith("127.0.0.1:"));
  EXPECT_THAT(store.warning(), HasSubstr("no authentication"));
  EXPECT_TRUE(Client(store).is_served());
  EXPECT_THAT(error_of([&] { const Store second(store.address()); }), HasSubstr("in use"));
}

TEST(Store, BoundsItsConnections) {
  const Store store("", {.connections = 2});
  const Client first(store);
  std::optional<Client> second(std::in_place, store);
  EXPECT_THAT(Client(store).line(), HasSubstr("at most 2 connections"));
  EXPECT_TRUE(first.is_served() && second->is_served());
  second.reset();
  ASSERT_TRUE(comes_true([&] { return store.clients() == 1; }));
  EXPECT_TRUE(Client(store).is_served());
}

class EitherSocket : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(UnixAndTcp, EitherSocket, testing::Values("", "0"));

TEST_P(EitherSocket, BadClientsGetAnErrorAndDisturbNoOther) {
  const Store store(GetParam(), {.tensor_bytes = 1 << 22, .total_bytes = 1 << 23, .patience = patient});
  const Client good(store);
  const Client garbled(store);
  EXPECT_THAT(garbled.ask("GET / HTTP/1.1\r\n\r\n"), StartsWith("-ERR Protocol error"));
  EXPECT_EQ(garbled.line(), "");

  const Client boastful(store);
  EXPECT_THAT(boastful.ask("*1\r\n$999999999999999\r\n"), HasSubstr("`max_tensor`"));
  const Client large(store);
  EXPECT_THAT(large.ask(set_bytes("a", (1 << 22) + 1)), HasSubstr("`max_tensor`"));
  EXPECT_TRUE(large.is_served());

  const Client halting(store);
  halting.send(set_bytes("half", 1 << 22).substr(0, 5000));
  EXPECT_EQ(good.ask(set_bytes("b", 1 << 22)), "+OK\r\n");
  const Client deaf(store);
  for (int i = 0; i < 50; ++i) deaf.send(request({"AI.TENSORGET", "b", "META", "BLOB"}));
  deaf.wait_for_reply();
  EXPECT_TRUE(good.is_served());

  halting.stop_sending();
  EXPECT_THAT(halting.line(), HasSubstr("ends half way"));
  EXPECT_EQ(store.size(), 1);
}

TEST_P(EitherSocket, ClientsThatStandStillHalfWayLoseTheirMemory) {
  Store store(GetParam(), {.patience = 0.2});
  const Client idle(store);
  store.put("b", {.type = WireTensor::Type::uint8, .shape = {1 << 25}, .bytes = std::string(1 << 25, 'x')});
  const Client deaf(store);
  deaf.send(request({"AI.TENSORGET", "b", "META", "BLOB"}));
  deaf.wait_for_reply();
  store.take("b");
  EXPECT_THAT(Client(store).ask(set_bytes("half", 9000).substr(0, 5000)), HasSubstr("did not come within 0.2 s"));
  EXPECT_TRUE(comes_true([&] { return store.memory()->used == 0 && store.clients() == 1; }));
  EXPECT_TRUE(idle.is_served());
}

TEST_P(EitherSocket, ACommandThatIsRepeatedForLackOfAReplyCountsOnce) {
  Store store(GetParam());
  const std::string set = set_bytes("state", 5);
  const auto is_new = [&] {
    EXPECT_EQ(Client(store).ask(set), "+OK\r\n");
    EXPECT_TRUE(comes_true([&] { return store.clients() == 0; }));
    return store.take("state") != nullptr;
  };
  {
    const Client impatient(store);
    EXPECT_TRUE(impatient.is_served());
    impatient.send(set);
    impatient.wait_for_reply();
    EXPECT_NE(store.take("state"), nullptr);
  }
  EXPECT_TRUE(comes_true([&] { return store.clients() == 0; }));
  EXPECT_FALSE(is_new());
  EXPECT_TRUE(is_new());  // that reply was read
  EXPECT_TRUE(is_new());
}

}  // namespace
}  // namespace whorl::io
