#include <fmt/ranges.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/io/support/shell_word.h>
#include <whorl/nn/train/pause.h>
#include <whorl/workflows/support/text.h>
#include <whorl/workflows/train/sample_stream.h>

#include <cmath>
#include <csignal>
#include <thread>

namespace whorl::workflows {
namespace {

constexpr Index usual_first_samples = 20;
constexpr double usual_reuse = 50;
constexpr double usual_patience = 120;
constexpr std::chrono::milliseconds sample_poll_interval(10);

/// Returns the pause signal that any rank has received, or 0. The signal stays pending, for `fit` to find.
int pending_signal(const dist::Group& group) {
  const int signal = nn::detail::take_pause_signal();
  if (signal != 0) {
    nn::pause_on({signal});
    static_cast<void>(std::raise(signal));
  }
  return group.max(signal);
}

/// Returns the size of one reservoir. Each rank on a node holds one, and the root's intake may hold as much again.
std::size_t reservoir_bytes(std::optional<double> mebibytes, const dist::World& world) {
  const std::size_t copies = world.max(world.local_rank()) + 2;
  const std::size_t free = host::available_memory();
  const std::size_t bytes = world.broadcast(mebibytes ? static_cast<std::size_t>(*mebibytes * 0x1p20)
                                                      : std::min<std::size_t>(1 << 30, free / copies / 2));
  world.agree([&] {
    require(bytes <= free / copies, "A {} of {} takes up to {} on a node, and {} is free. Lower it.",
            "reservoir"_option, host::format_bytes(bytes), host::format_bytes(bytes * copies),
            host::format_bytes(free));
  });
  return bytes;
}

}  // namespace

SampleStream::SampleStream(const Context& context, const TrainOptions& options, const Stopwatch& clock,
                           HeldOutSamples held_out)
    : context_(context),
      options_(options),
      reading_(options.data),
      group_(context.world),
      clock_(clock),
      bytes_(reservoir_bytes(options.online.reservoir, context.world)),
      held_out_(std::move(held_out)),
      sent_at_(clock.seconds()),
      heard_at_(sent_at_),
      deadline_(options.records.max_time.value_or(HUGE_VAL)) {
  group_.on_root([&] { open_store(); });
  collect_first_samples();
  if (intake_) intake_->fix_range();
  first_table_ = std::make_unique<io::SampleTable>(first_, update_.shape, reading_);
}

void SampleStream::open_store() {
  const TrainOptions::Online& online = options_.online;
  store_ = online.store.open([&](const std::string& warning) { context_.say(warning); });
  intake_ =
      std::make_unique<io::SampleReceiver>(*store_, io::ReceiverOptions{.keys = online.keys.empty() ? "*" : online.keys,
                                                                        .reading = reading_,
                                                                        .bytes = bytes_,
                                                                        .holds_back = online.back_pressure});
  if (online.on_listening) online.on_listening(store_->address());
  context_.say(fmt::format("Waiting for the first samples. Solvers need:\n  export SSDB={} SR_DB_TYPE=Standalone",
                           io::shell_word(store_->address())));
}

void SampleStream::collect_first_samples() {
  const std::optional<Index> asked = options_.online.first_samples;
  Index wanted = asked.value_or(usual_first_samples);
  for (Index most = 0;; std::this_thread::sleep_for(sample_poll_interval)) {
    std::ranges::move(receive(most), std::back_inserter(first_));
    if (update_.shape.channels > 0) {
      capacity_ = io::SampleReceiver::capacity(bytes_, update_.shape);
      require(capacity_ >= asked.value_or(1), "A reservoir of {} holds {} of {}, and {} must fit. Raise {}.",
              host::format_bytes(bytes_), count_of(capacity_, "sample"),
              host::format_bytes(update_.shape.values() * sizeof(float)), asked.value_or(1), "reservoir"_option);
      wanted = std::min(wanted, capacity_);
      most = wanted - std::ssize(first_);
      if (most == 0) return;
    }
    if (const int signal = pending_signal(group_); signal != 0 || update_.is_late) {
      fail("Stopped by {} with {} of the first {} samples. No step was taken.",
           signal != 0 ? nn::detail::signal_name(signal) : to_string("max-time"_option), first_.size(), wanted);
    }
    if (!update_.solvers_have_ended) continue;
    if (!first_.empty()) return;
    group_.on_root([&] { fail_without_samples(); });
  }
}

void SampleStream::fail_without_samples() const {
  const double patience = options_.online.patience.value_or(usual_patience);
  require(tally_.refused == 0, "No tensor that came could be used. {}", tally_.latest_refusal);
  require(tally_.accepted == 0, "Only samples came that the run holds out for validation.");
  require(store_->size() == 0, "No key in the store matches {} {}.", "keys"_option, options_.online.keys);
  fail("No sample came, and no solver has been connected for {:g} s. Start one with SSDB={}, or raise {}.", patience,
       io::shell_word(store_->address()), "patience"_option);
}

Split SampleStream::hold_out(Split first) {
  if (!options_.samples.val_data.empty()) return first;
  if (!held_out_.empty() && options_.samples.validation > 0)
    return {.training = first_samples(), .validation = held_out_.dataset(reading_)};
  if (first.validation) held_out_ = HeldOutSamples(first_, first.training.size(), update_.shape);
  return first;
}

std::unique_ptr<io::BatchSource> SampleStream::batches(Index kept, Device device, const io::LoaderOptions& options) {
  reservoir_ = std::make_unique<io::Reservoir>(capacity_, Random(options.seed).fork("reservoir"));
  for (; added_ < kept; ++added_) reservoir_->add(first_[added_]);
  return std::make_unique<io::StreamLoader>([this](Index count) { return draw(count); }, update_.shape, reading_,
                                            device, options);
}

void SampleStream::wait_at_most(double seconds) { deadline_ = std::min(deadline_, clock_.seconds() + seconds); }

/// The ranks keep communicating while they wait, which shows the watchdog that none has stalled.
std::vector<io::Sample> SampleStream::draw(Index count) {
  const TrainOptions::Online& online = options_.online;
  for (;; std::this_thread::sleep_for(sample_poll_interval)) {
    for (io::Sample& sample : receive(online.back_pressure ? reservoir_->room() : capacity_)) {
      reservoir_->add(std::move(sample));
      ++added_;
    }
    // The first step takes two draws, and comes before there is a checkpoint to pause at.
    const bool is_ahead =
        (online.reuse || update_.solvers_are_sending) && drawn_ > count &&
        static_cast<double>(drawn_ + count) > online.reuse.value_or(usual_reuse) * static_cast<double>(added_);
    if (!is_ahead || reservoir_->room() == 0 || update_.solvers_have_ended || update_.is_late ||
        pending_signal(group_) != 0)
      break;
    if (group_.is_root() && store_->clients() == 0 && !std::exchange(has_said_why_it_waits_, true)) {
      context_.say(
          fmt::format("The samples have been drawn as often as {} allows, and no solver is connected. Training waits "
                      "up to {:g} s for one. {} sets that time.",
                      "reuse"_option, online.patience.value_or(usual_patience), "patience"_option));
    }
  }
  drawn_ += count;
  return reservoir_->draw(count);
}

std::vector<io::Sample> SampleStream::receive(Index most) {
  std::vector<io::Sample> samples;
  if (group_.is_root()) {
    samples = intake_->take(most);
    std::erase_if(samples, [&](const io::Sample& sample) { return held_out_.excludes(sample); });
    update_.samples = std::ssize(samples);
    read_intake();
  }
  if (group_.size() == 1) return samples;
  update_ = group_.broadcast(update_);
  for (Index i = 0; i < update_.samples; ++i) {
    std::vector<float> values = group_.is_root() ? *samples[i] : std::vector<float>(update_.shape.values());
    group_.broadcast_bytes(std::as_writable_bytes(std::span(values)));
    if (!group_.is_root()) samples.push_back(std::make_shared<const std::vector<float>>(std::move(values)));
  }
  return samples;
}

void SampleStream::read_intake() {
  const io::SampleReceiver::Tally before = std::exchange(tally_, intake_->tally());
  if (tally_.refused >= next_warning_) {
    context_.say(fmt::format("Warning: {}{}", tally_.latest_refusal,
                             tally_.refused > 1 ? fmt::format(" That makes {}.", tally_.refused) : ""));
    next_warning_ = tally_.refused < 8 ? tally_.refused + 1 : 2 * tally_.refused;
  }
  update_.shape = tally_.shape.value_or(io::SampleShape());
  update_.is_late = clock_.seconds() >= deadline_;
  watch_solvers(update_.samples > 0 || tally_.accepted + tally_.refused > before.accepted + before.refused);
}

void SampleStream::watch_solvers(bool have_sent) {
  const double now = clock_.seconds();
  const bool are_connected = store_->clients() > 0;
  if (have_sent) sent_at_ = now;
  if (have_sent || are_connected) heard_at_ = now;
  if (are_connected && now - sent_at_ > next_silence_notice_) {
    context_.say(fmt::format("A solver is connected, but no sample has come for {:.0f} s.", now - sent_at_));
    next_silence_notice_ *= 2;
  }
  const double patience = options_.online.patience.value_or(usual_patience);
  update_.solvers_are_sending = are_connected && now - sent_at_ <= patience;
  const bool had_ended = std::exchange(update_.solvers_have_ended, now - heard_at_ > patience);
  if (update_.solvers_have_ended && !had_ended && tally_.accepted > 0) {
    context_.say(fmt::format("No solver has been connected for {:g} s. Training goes on with the {} at hand.", patience,
                             count_of(reservoir_ ? reservoir_->size() : std::ssize(first_), "sample")));
  }
}

void SampleStream::close() {
  if (!intake_) return;
  tally_ = intake_->tally();
  intake_.reset();
  store_.reset();
  context_.say(fmt::format("Stream:  {} came, {} of them lost unseen for lack of room; {} refused; {} drawn",
                           count_of(tally_.accepted, "sample"), tally_.dropped + reservoir_->lost(),
                           count_of(tally_.refused, "tensor"), count_of(drawn_, "sample")));
  if (tally_.out_of_range > tally_.accepted) {
    fail(
        "Most samples were far larger than the first ones and were left out, so the model has not learned them. If the "
        "flow starts from rest, send it once it has developed, and start afresh with {}.",
        "overwrite"_option);
  }
}

io::SampleTable SampleStream::contents() const { return {reservoir_->samples(), update_.shape, reading_}; }

std::string SampleStream::describe() const {
  const io::Dataset& data = first_samples();
  return fmt::format("a stream of {} with {} ({})", whorl::to_string(update_.shape.extent, data.dimensions()),
                     count_of(update_.shape.channels, "channel"), fmt::join(data.channels(), ", "));
}

}  // namespace whorl::workflows
