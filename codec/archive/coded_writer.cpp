#include <whorl/codec/archive/encoding_pass.h>
#include <whorl/codec/archive/manifest.h>
#include <whorl/codec/archive/step_search.h>
#include <whorl/codec/entropy/checksum.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/io/restore/packed_bytes.h>
#include <whorl/io/support/checksum.h>

namespace whorl::codec {
namespace {

/// Leaves room for another program that sums the same errors in float32.
constexpr double vrmse_margin = 1 - 1e-4;

io::FieldType field_type_for(Precision precision, const io::StoredTypes& types) {
  if (precision == Precision::float32) return io::FieldType::float32;
  if (precision == Precision::float64) return io::FieldType::float64;
  using Kind = io::StoredType::Kind;
  const auto all_are_plain = [&](Kind kind) {
    return types.all_are([&](const io::StoredType& type) {
      const bool fits_either = type.kind == Kind::unsigned_integer && type.bytes < 8;
      return (type.kind == kind || fits_either) && !type.is_packed() && type.fill_values.empty() && !type.marks_gaps;
    });
  };
  if (all_are_plain(Kind::signed_integer)) return io::FieldType::int64;
  return all_are_plain(Kind::unsigned_integer) ? io::FieldType::uint64 : io::FieldType::extended;
}

/// Returns how many blocks stand for all while a setting is chosen.
Index trial_blocks(const BlockEncoding& encoding) {
  const Index blocks = encoding.reader().grid().size();
  return std::clamp<Index>(blocks / 16, std::min<Index>(blocks, 2), 32);
}

/// A setting, and the bytes that it is expected to take.
struct Candidate {
  Setting setting;
  double bytes = INFINITY;
  double cost = 0;  ///< As in a `PassResult`, if the trial met a VRMSE.
};

/// Tries a setting on a few blocks, and for a VRMSE moves its step to that. A model alone may be unable to reach it.
Candidate try_out(const BlockEncoding& encoding, const Target& target, Setting setting) {
  if (!target.bounds.empty()) return {.setting = setting, .bytes = encoding.run(setting, trial_blocks(encoding)).bytes};
  const bool is_model_alone = setting.methods.back() == Method::latent;
  StepSearch search(target.vrmse, 0.985, setting.step);
  PassResult earlier;
  for (int tries = 1;; ++tries) {
    const PassResult result = encoding.run(setting, trial_blocks(encoding));
    search.learn(result.vrmse);
    setting.step = search.step();
    const double excess = result.vrmse / target.vrmse;
    if (std::abs(excess - 1) < (tries == 1 ? 0.02 : 0.04)) {
      // The bytes go as a power of the error, which is steep near the least error that a model can reach.
      const double power =
          tries == 1 ? 1 : std::log(earlier.bytes / result.bytes) / std::log(result.vrmse / earlier.vrmse);
      return {.setting = setting,
              .bytes = result.bytes * std::pow(excess, power > 0 ? std::min(power, 8.0) : 0),
              .cost = result.cost};
    }
    if (tries == 4 || result.vrmse == 0)
      return {.setting = setting, .bytes = excess > 1 && is_model_alone ? INFINITY : result.bytes};
    earlier = result;
  }
}

Setting first_setting(const Target& target) { return {.step = 5.5 * target.vrmse}; }

/// Returns the best way to use the model.
Candidate try_model(const BlockEncoding& encoding, const CodedWriter& writer, const Candidate& without) {
  const Setting with_rest{.methods = {Method::latent_and_rest}, .step = without.setting.step};
  if (!writer.target.bounds.empty()) return try_out(encoding, writer.target, with_rest);
  const double change = writer.target.vrmse / writer.model->network->architecture().option(nn::target_vrmse_key);
  const double usual = encoding.models_own_step();
  Candidate best = try_out(encoding, writer.target, {.methods = {Method::latent}, .step = usual * change});
  // A latent that must be much finer than it was trained for is near the least error that the model can reach.
  if (best.setting.step < 0.8 * usual || !std::isfinite(best.bytes))
    best = std::min(best, try_out(encoding, writer.target, with_rest),
                    [](const Candidate& a, const Candidate& b) { return a.bytes < b.bytes; });
  return best;
}

/// Whether a model that loses on the whole saves its bytes in some blocks, as where only a part of the data suits it.
bool pays_in_part(const BlockEncoding& encoding, const Target& target, const Setting& mixed, double model_bytes) {
  const Index blocks = encoding.reader().grid().size();
  if (!target.bounds.empty() || blocks <= 2) return false;
  const Index tried = std::min(blocks, std::max<Index>(trial_blocks(encoding), 8));
  const PassResult without = encoding.run({.step = mixed.step}, tried);
  if (model_bytes >= without.bytes) return false;
  const PassResult with = encoding.run(mixed, tried);
  return with.bytes * std::max(with.vrmse / without.vrmse, 1.0) + model_bytes < 0.98 * without.bytes;
}

/// Returns the settings to encode with. Each is for the case that those before it cannot meet a VRMSE.
std::vector<Setting> choose_settings(const BlockEncoding& encoding, const CodedWriter& writer, double model_bytes) {
  const Index blocks = encoding.reader().grid().size();
  // Few blocks are as quickly written as tried.
  const bool is_step_tried = writer.target.bounds.empty() && blocks > 2 * trial_blocks(encoding);
  const Setting first = first_setting(writer.target);
  if (!encoding.has_model()) return {is_step_tried ? try_out(encoding, writer.target, first).setting : first};
  const Candidate without = try_out(encoding, writer.target, first);
  const Candidate with = try_model(encoding, writer, without);
  // A model that is left out changes nothing.
  if (with.bytes + model_bytes >= 0.99 * without.bytes) {
    const Setting plain = is_step_tried ? without.setting : first;
    const Setting mixed{.methods = {Method::multiscale, Method::latent}, .step = without.setting.step};
    return pays_in_part(encoding, writer.target, mixed, model_bytes) ? std::vector{mixed, plain} : std::vector{plain};
  }
  if (blocks == 1) return {with.setting, without.setting};
  // Where the model wins by far, only blocks that are unlike those of the trial are coded in both ways.
  const Setting either{.methods = {with.setting.methods.front(), Method::multiscale},
                       .step = with.setting.step,
                       .expected_cost = 1.5 * with.bytes < without.bytes ? with.cost : 0};
  return {either, with.setting, without.setting};
}

/// Calls `encode_all(setting)` until its result meets the VRMSE, and is not needlessly far below it.
template <class EncodeAll>
PassResult meet_vrmse(double vrmse, std::span<const Setting> settings, bool is_quick, const EncodeAll& encode_all) {
  const double limit = vrmse_margin * vrmse;
  Setting setting = settings.front();
  StepSearch search(limit, is_quick ? 0.995 : 0.985, setting.step);
  const bool is_last_resort = settings.size() == 1;
  for (int tries = 1; tries <= (is_last_resort ? 8 : 4) || (is_last_resort && !search.safe_step()); ++tries) {
    setting.step = search.step();
    const PassResult result = encode_all(setting);
    const double least = is_quick && tries < 4 ? 0.985 : 0.955;
    // No step gives an error in data that is all special values, or constant.
    if (result.vrmse <= limit && (result.vrmse >= least * vrmse || (result.vrmse == 0 && setting.step > 1)))
      return result;
    search.learn(result.vrmse);
  }
  if (!is_last_resort) return meet_vrmse(vrmse, settings.subspan(1), is_quick, encode_all);
  // The error jumps with the step, as it does for a few small integers.
  setting.step = search.safe_step().value_or(0);
  return encode_all(setting);
}

}  // namespace

std::string packed_model(const nn::TrainedModel& model) {
  return append_crc32(io::pack_bytes(io::to_safetensors(model.to_tensors())));
}

double CodedWriter::saving_of_model(const io::Dataset& data) const {
  const BlockEncoding encoding(*this, data);
  const Candidate without = try_out(encoding, target, first_setting(target));
  return std::max(without.bytes - try_model(encoding, *this, without).bytes, 0.0);
}

void CodedWriter::write(const io::Dataset& data, const std::filesystem::path& path, const io::Coordinates& coordinates,
                        const Texts& notes, const Texts& attributes, const Texts& attachments) const {
  // The file is claimed first, so that one that cannot be written costs no work.
  std::optional<io::StreamWriter> file;
  std::string weights;
  group.on_root([&] {
    file.emplace(path, attributes);
    if (model != nullptr && embeds_model) weights = packed_model(*model);
  });
  const BlockEncoding encoding(*this, data);
  const BlockGrid& grid = encoding.reader().grid();
  Manifest manifest{.version = io::detail::coded_format_version,
                    .grid = grid,
                    .channels = std::ssize(data.channels()),
                    .target = target,
                    .types = encoding.reader().types(),
                    .coordinates = coordinates,
                    .notes = notes};
  const auto encode_all = [&](const Setting& setting) {
    if (file) file->restart();
    manifest.block_bytes.clear();
    return encoding.run(setting, grid.size(), [&](std::string_view bytes) {
      file.value().append(bytes);
      manifest.block_bytes.push_back(std::ssize(bytes));
    });
  };
  const std::vector<Setting> settings =
      choose_settings(encoding, *this, group.broadcast(static_cast<double>(weights.size())));
  const PassResult result = target.bounds.empty() ? meet_vrmse(target.vrmse, settings, grid.size() <= 2, encode_all)
                                                  : encode_all(settings.front());
  manifest.field_type = field_type_for(result.precision, manifest.types);

  group.agree([&] {
    if (!file) return;
    if (result.uses_model) {
      manifest.model = model->fingerprint();
      manifest.model_bytes = std::ssize(weights);
      file->append(weights);
    }
    for (const auto& [name, bytes] : attachments) {
      manifest.attachments[name] = {.bytes = std::ssize(bytes),
                                    .checksum = io::checksum_of(std::as_bytes(std::span(bytes)))};
      file->append(bytes);
    }
    file->append(to_trailer(manifest));
    file->commit();
  });
}

}  // namespace whorl::codec
