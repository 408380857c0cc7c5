// The protocol, with no socket.
#include <whorl/core/random.h>
#include <whorl/io/store/session.h>
#include <whorl/tests/store/requests.h>
#include <whorl/tests/support/expectations.h>

#include <regex>

namespace whorl::io::detail {
namespace {

using test::request;
using test::set_bytes;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using Replies = std::vector<std::string>;

constexpr StoreLimits small{.tensor_bytes = 4000, .total_bytes = 10'000};

/// Each piece has a block of its own, so that the sanitizer sees a read beyond it.
Replies feed(Session& session, std::string_view bytes, std::size_t piece = 1 << 20) {
  Replies replies;
  for (std::size_t at = 0; at < bytes.size(); at += piece) {
    const std::string_view part = bytes.substr(at, piece);
    const std::vector<char> block(part.begin(), part.end());
    std::string_view input(block.data(), block.size());
    while (const std::optional<Reply> reply = session.answer(input))
      replies.push_back(reply->text + (reply->blob ? reply->blob->bytes + "\r\n" : ""));
    EXPECT_TRUE(input.empty());
  }
  return replies;
}

struct Requests : testing::Test {
  std::string ask(const std::vector<std::string>& words) { return feed(session, request(words)).at(0); }

  TensorMap tensor_map{small};
  std::list<Unconfirmed> unconfirmed;
  Session session{tensor_map, unconfirmed};
};

TEST_F(Requests, AreAnsweredAsRedisAIWould) {
  EXPECT_EQ(ask({"ping"}), "+PONG\r\n");
  EXPECT_EQ(ask({"AI.TENSORSET", "a", "INT16", "1", "2", "BLOB", "\r\n\xff\xff"}), "+OK\r\n");
  EXPECT_EQ(
      ask({"AI.TENSORGET", "a", "META", "BLOB"}),
      "*6\r\n$5\r\ndtype\r\n$5\r\nINT16\r\n$5\r\nshape\r\n*2\r\n:1\r\n:2\r\n$4\r\nblob\r\n$4\r\n\r\n\xff\xff\r\n");
  EXPECT_THAT(tensor_map.get("a")->doubles(), ElementsAre(0x0a0d, -1));
  EXPECT_EQ(ask({"EXISTS", "a", "b", "a"}), ":2\r\n");
  EXPECT_EQ(ask({"DEL", "a", "a"}), ":1\r\n");
  EXPECT_EQ(ask({"EXISTS", "a"}), ":0\r\n");
}

TEST_F(Requests, ThatAreRefusedGetOneErrorAndLeaveTheNextIntact) {
  const std::string four = "abcd";
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{}, "empty"},
      {{"HSET\r\n+OK", "a"}, "unknown command 'HSET??+OK'"},
      {{"DEL"}, "one key or more"},
      {{"AI.TENSORGET", "absent", "META", "BLOB"}, "no tensor under the key 'absent'"},
      {{"AI.TENSORGET", "a", "VALUES"}, "The form is"},
      {{"AI.TENSORSET", "a", "FLOAT", "1", "VALUES", "1.5"}, "The form is"},
      {{"AI.TENSORSET", "a", "BOOL", "4", "BLOB", four}, "not 'BOOL'"},
      {{"AI.TENSORSET", "a", "FLOAT", "2", "BLOB", four}, "FLOAT (2) takes 8 bytes, and 4 came"},
      {{"AI.TENSORSET", "a", "FLOAT", "-1", "-1", "BLOB", four}, "1 or more"},
      {{"AI.TENSORSET", "a", "FLOAT", "1.0", "BLOB", four}, "whole number"},
      // Four times 2^62 + 1 is 4 in 64 bits.
      {{"AI.TENSORSET", "a", "FLOAT", "4611686018427387905", "BLOB", four}, "and 4 came"},
      {{"AI.TENSORSET", "a", "UINT8", "4001", "BLOB", std::string(4001, '*')}, "`max_tensor`"},
      {{"AI.TENSORSET", std::string(1025, 'k'), "FLOAT", "1", "BLOB", four}, "at most 1024 bytes"},
      {std::vector<std::string>(257, "DEL"), "at most 256 words"}};
  for (const auto& [words, error] : cases) {
    EXPECT_THAT(feed(session, request(words) + request({"PING"})),
                ElementsAre(AllOf(StartsWith("-ERR "), HasSubstr(error)), "+PONG\r\n"));
  }
  EXPECT_EQ(tensor_map.memory()->used, 0);
}

TEST_F(Requests, CannotPassTheLimitOnMemory) {
  EXPECT_THAT(feed(session, set_bytes("a", 4000) + set_bytes("b", 4000) + set_bytes("c", 4000), 100),
              ElementsAre("+OK\r\n", "+OK\r\n", StartsWith("-OOM ")));
  EXPECT_EQ(ask({"DEL", "a"}), ":1\r\n");
  EXPECT_THAT(feed(session, set_bytes("c", 4000)), ElementsAre("+OK\r\n"));

  int tiny = 0;
  while (feed(session, set_bytes(std::to_string(tiny), 1)).at(0) == "+OK\r\n" && tiny < 1000) ++tiny;
  EXPECT_LT(tiny, 5);
}

TEST_F(Requests, ThatAreHalfSentHoldOnlyWhatHasCome) {
  {
    Session other(tensor_map, unconfirmed);
    const std::string whole = set_bytes("a", 4000);
    EXPECT_THAT(feed(other, whole.substr(0, whole.size() - 3902)), ElementsAre());
    EXPECT_EQ(tensor_map.memory()->used, 100);
  }
  EXPECT_EQ(tensor_map.memory()->used, 0);
  EXPECT_EQ(tensor_map.size(), 0);
}

/// What a whole, undamaged request at the start of the bytes holds. It shares nothing with the parser.
std::optional<std::vector<std::string>> take_request(std::string& bytes) {
  const auto take_number = [&](char sign) -> std::optional<std::size_t> {
    static const std::regex line("([0-9]{1,18})\r\n");
    std::smatch match;
    if (!bytes.starts_with(sign) ||
        !std::regex_search(bytes.cbegin() + 1, bytes.cend(), match, line, std::regex_constants::match_continuous))
      return std::nullopt;
    const std::size_t number = std::stoull(match[1]);
    bytes.erase(0, 1 + match.length());
    return number;
  };
  const std::optional<std::size_t> count = take_number('*');
  std::vector<std::string> words;
  while (count && words.size() < *count) {
    const std::optional<std::size_t> length = take_number('$');
    if (!length || *length > bytes.size() || bytes.substr(*length, 2) != "\r\n") return std::nullopt;
    words.push_back(bytes.substr(0, *length));
    bytes.erase(0, *length + 2);
  }
  return count ? std::optional(words) : std::nullopt;
}

std::string mutant_of(std::string text, const Random& random) {
  const std::vector<std::string> telling{"*",
                                         "$",
                                         "\r\n",
                                         "\r",
                                         "\n",
                                         "-1",
                                         "0",
                                         "9",
                                         std::string(1, '\0'),
                                         "18446744073709551615",
                                         "18446744073709551616",
                                         "4294967296",
                                         "*1\r\n"};
  std::uint64_t draws = 0;
  const auto below = [&](std::size_t bound) { return random.below(draws++, static_cast<Index>(bound)); };
  for (Index edits = 1 + below(3); edits > 0 && !text.empty(); --edits) {
    Index at = below(text.size());
    while (text[at] == 'x' && below(50) > 0) at = below(text.size());  // most of the text is a tensor's bytes
    switch (below(8)) {
      case 0: text.resize(at); break;
      case 1: text.erase(at, 1 + below(6)); break;
      case 2: text.insert(at, text.substr(below(text.size()), below(40))); break;
      case 3: text.insert(at, telling[below(telling.size())]); break;
      case 4: text.replace(at, 1, telling[below(telling.size())]); break;
      default: text[at] = static_cast<char>(text[at] ^ 1 << below(8));
    }
  }
  return text;
}

TEST(Mutants, AreAnsweredAlikeInAnyPiecesAndKeepNoMemory) {
  const std::string original =
      request({"PING"}) + request({"AI.TENSORSET", "a", "FLOAT", "2", "1", "BLOB", "12345678"}) + set_bytes("b", 1100) +
      request({"AI.TENSORGET", "a", "META", "BLOB"}) + request({"EXISTS", "a", "b"}) + request({"DEL", "a"});
  constexpr int mutants = 4000;
  int still_framed = 0;
  for (int i = 0; i < mutants; ++i) {
    const std::string mutant = mutant_of(original, Random(9).fork(i));
    const auto replies_to = [&](std::size_t piece) {
      TensorMap tensor_map(small);
      std::list<Unconfirmed> unconfirmed;
      std::optional<Session> session(std::in_place, tensor_map, unconfirmed);
      const Replies replies = feed(*session, mutant, piece);
      session.reset();
      tensor_map.erase_prefix("");
      EXPECT_EQ(tensor_map.memory()->used, 0);
      return replies;
    };
    const Replies replies = replies_to(mutant.size() + 1);
    ASSERT_EQ(replies_to(1 + i % 97), replies) << "mutant " << i;
    for (const std::string& reply : replies)
      ASSERT_TRUE(reply[0] != '-' || reply.find_first_of("\r\n") == reply.size() - 2) << reply;

    // Each sound request has its reply, and all that follows them gets nothing but errors.
    std::string rest = mutant;
    std::size_t sound = 0;
    while (take_request(rest)) ++sound;
    ASSERT_GE(replies.size(), sound) << "mutant " << i;
    for (const std::string& reply : std::span(replies).subspan(sound)) ASSERT_THAT(reply, StartsWith("-")) << i;
    still_framed += sound == 6 ? 1 : 0;
  }
  EXPECT_GT(still_framed, mutants / 20);
  EXPECT_LT(still_framed, mutants / 2);
}

}  // namespace
}  // namespace whorl::io::detail
