// device.h makes each __shared__ variable a static with a tag in its mangled name, so the symbol tables list them.
// A section of their own would be simpler, but GCC before 14 ignores that attribute in templates.
#include <cxxabi.h>
#include <elf.h>
#include <link.h>
#include <whorl/emulator/instructions.h>
#include <whorl/emulator/observer.h>
#include <whorl/emulator/shared_memory.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace whorl::emulator {
namespace {

using Variables = std::vector<SharedVariable>;

/// Returns a variable's own name: "tile" for the symbol of kernel(float*)::tile[abi:emulated_shared].
std::string plain_name(const char* symbol) {
  const std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  std::string name = text ? text.get() : symbol;
  name = name.substr(0, name.rfind("[abi:"));
  return name.substr(name.rfind(':') + 1);
}

template <class T>
std::vector<T> read_array(std::ifstream& file, std::size_t offset, std::size_t bytes) {
  std::vector<T> values(bytes / sizeof(T));
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(values.data()), static_cast<std::streamsize>(bytes));
  return values;
}

void collect(const dl_phdr_info& module, Variables& variables) {
  std::ifstream file(*module.dlpi_name != '\0' ? module.dlpi_name : "/proc/self/exe", std::ios::binary);
  if (!file) return;  // the vDSO has no file
  const Elf64_Ehdr header = read_array<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr)).front();
  const auto sections = read_array<Elf64_Shdr>(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != SHT_SYMTAB) continue;
    const auto names = read_array<char>(file, sections[table.sh_link].sh_offset, sections[table.sh_link].sh_size);
    for (const Elf64_Sym& symbol : read_array<Elf64_Sym>(file, table.sh_offset, table.sh_size)) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT) continue;
      const std::string_view name = &names[symbol.st_name];
      const bool is_variable = name.starts_with("_ZZ") || name.starts_with("_ZN");  // and not its guard
      if (!is_variable || name.find("B15emulated_shared") == std::string_view::npos) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      auto* first = reinterpret_cast<unsigned char*>(module.dlpi_addr + symbol.st_value);
      variables.push_back({.name = plain_name(&names[symbol.st_name]), .bytes = {first, symbol.st_size}});
    }
  }
}

Variables find_variables() {
  Variables variables;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* found) {
        collect(*module, *static_cast<Variables*>(found));
        return 0;
      },
      &variables);
  return variables;
}

/// This avoids memset: with Clang's AddressSanitizer, a symbol's size includes its red zone.
__attribute__((no_sanitize("address", "undefined"))) void fill_with_nan(unsigned char* first, std::size_t bytes) {
  std::size_t done = 0;
  for (; done + 8 <= bytes; done += 8) *reinterpret_cast<volatile std::uint64_t*>(first + done) = ~std::uint64_t{0};
  for (; done < bytes; ++done) *static_cast<volatile unsigned char*>(first + done) = 0xff;
}

const Variables& static_part() {
  static const auto* const variables = new Variables(find_variables());
  return *variables;
}

std::vector<unsigned char>& dynamic_part() {
  static auto* const bytes = new std::vector<unsigned char>;
  return *bytes;
}

}  // namespace

void size_dynamic_shared_memory(std::size_t bytes) { dynamic_part() = std::vector<unsigned char>(bytes); }

void* dynamic_shared_memory() { return dynamic_part().data(); }

void poison_shared_memory() {
  fill_with_nan(dynamic_part().data(), dynamic_part().size());
  for (const SharedVariable& variable : static_part()) fill_with_nan(variable.bytes.data(), variable.bytes.size());
}

std::vector<SharedVariable> shared_variables() {
  Variables all = static_part();
  if (!dynamic_part().empty()) all.push_back({.bytes = dynamic_part()});
  return all;
}

}  // namespace whorl::emulator
