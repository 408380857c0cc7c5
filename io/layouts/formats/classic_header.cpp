// Walks the header of a classic NetCDF file, by the grammar in the NetCDF User's Guide. All numbers are big-endian.
#include <whorl/core/check.h>
#include <whorl/io/layouts/formats/classic_netcdf.h>
#include <whorl/io/support/limits.h>
#include <whorl/io/support/utf8.h>

namespace whorl::io::detail {
namespace {

class ClassicHeader {
 public:
  explicit ClassicHeader(const InputFile& file) : file_(file), version_(file.read(3, 1)[0]) {}

  std::vector<Index> variable_offsets() {
    skip(4 + count_bytes());  // the signature, and the number of records
    for_each_in_list([&] {
      skip_name();
      number(count_bytes());
    });
    skip_attributes();
    std::vector<Index> offsets;
    for_each_in_list([&] {
      skip_name();
      skip(count_of(limits::axes) * count_bytes());
      skip_attributes();
      value_bytes();
      skip(count_bytes());  // its size, which can overflow
      offsets.push_back(number(version_ == 1 ? 4 : 8));
    });
    return offsets;
  }

 private:
  void expect(bool is_sound) const {
    require(is_sound, "{} is damaged or truncated: its NetCDF header cannot be read at byte {}.", file_.path(), at_);
  }

  Index count_bytes() const { return version_ == 5 ? 8 : 4; }

  void skip(Index bytes) {
    expect(round_up(bytes, 4) <= static_cast<Index>(file_.size()) - at_);
    at_ += round_up(bytes, 4);
  }

  std::string_view take(Index bytes) {
    const Index first = at_;
    skip(bytes);
    if (at_ > std::ssize(head_)) head_ = file_.head(std::max<Index>(2 * at_, 4096));
    return std::string_view(head_).substr(first, bytes);
  }

  Index number(Index bytes) {
    std::uint64_t value = 0;
    for (const unsigned char byte : take(bytes)) value = value << 8U | byte;
    expect(value < std::uint64_t{1} << 62U);
    return static_cast<Index>(value);
  }

  Index count_of(Index most) {
    const Index count = number(count_bytes());
    expect(count <= most);
    return count;
  }

  Index value_bytes() {
    constexpr std::array sizes{1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    const Index type = number(4);
    expect(type >= 1 && type <= std::ssize(sizes));
    return sizes.at(type - 1);
  }

  void for_each_in_list(const std::function<void()>& item) {
    skip(4);  // its tag
    for (Index left = count_of(limits::links_in_a_file); left > 0; --left) item();
  }

  /// netCDF-C 4.9.0 frees memory twice after a name that is not UTF-8.
  void skip_name() {
    const Index bytes = count_of(256);
    expect(is_utf8(take(bytes)));
  }

  void skip_attributes() {
    for_each_in_list([&] {
      skip_name();
      const Index bytes = value_bytes();
      skip(bytes * count_of(limits::metadata_bytes / bytes));
    });
  }

  const InputFile& file_;
  char version_;
  std::string head_;
  Index at_ = 0;
};

}  // namespace

bool is_classic_netcdf(const InputFile& file) {
  const std::string head = file.head(4);
  return head == "CDF\x01" || head == "CDF\x02" || head == "CDF\x05";
}

std::vector<Index> classic_variable_offsets(const InputFile& file) { return ClassicHeader(file).variable_offsets(); }

}  // namespace whorl::io::detail
