// An autoencoder in which patches of the field attend to each other. It has all the commands of `whorl`:
//
//   transformer train --data flow.h5 --model transformer --width 64 --depth 2 --ratio 16 --out run
#include <whorl/cli.h>
#include <whorl/whorl.h>

using namespace whorl;

namespace {

constexpr Index patch_edge = 4;
constexpr Index heads = 2;

class Block : public nn::Module {
 public:
  explicit Block(Index width)
      : attend_(add_part("attend", nn::Sequential(nn::LayerNorm(width), nn::MultiheadAttention(width, heads)))),
        mix_(add_part("mix", nn::Sequential(nn::LayerNorm(width), nn::Linear(width, 4 * width), nn::gelu,
                                            nn::Linear(4 * width, width)))) {}

  Tensor forward(const Tensor& x) override {
    const Tensor y = x + attend_(x);
    return y + mix_(y);
  }

 private:
  nn::Sequential& attend_;
  nn::Sequential& mix_;
};

/// Blocks between two linear layers. A depthwise convolution tells each token where it is, on a field of any size.
class Stack : public nn::Module {
 public:
  Stack(const nn::Architecture& architecture, Index inputs, Index outputs)
      : width_(static_cast<Index>(architecture.option("width"))),
        embed_(add_part("embed", nn::Linear(inputs, width_))),
        position_(
            add_part("position", nn::Conv(width_, width_, {.dimensions = architecture.dimensions, .groups = width_}))) {
    for (int i = 0; i < static_cast<int>(architecture.option("depth")); ++i) blocks_.append(Block(width_));
    blocks_.append(nn::Linear(width_, outputs));
  }

  Tensor forward(const Tensor& x) override {
    const Tensor tokens = embed_(x);
    return blocks_(tokens + position_(tokens));
  }

 private:
  Index width_;
  nn::Linear& embed_;
  nn::Conv& position_;
  nn::Sequential& blocks_ = add_part("blocks", nn::Sequential());
};

Index patch_values(const nn::Architecture& architecture) { return architecture.channels * volume(architecture.stride); }

class Transformer : public nn::Autoencoder {
 public:
  explicit Transformer(const nn::Architecture& own)
      : Autoencoder(own),
        encoder_(add_part("encoder", Stack(own, patch_values(own), own.latent_channels))),
        decoder_(add_part("decoder", Stack(own, own.latent_channels, patch_values(own)))) {}

  Tensor encode(const Tensor& field) override {
    return encoder_(nn::pixel_unshuffle(pad_to_stride(field), architecture().stride));
  }
  Tensor decode(const Tensor& latent, const Extent& size) override {
    return nn::crop(nn::pixel_shuffle(decoder_(latent), architecture().stride), {}, size);
  }

 private:
  Stack& encoder_;
  Stack& decoder_;
};

void design(nn::Architecture& own, const Extent& /*field*/, const nn::DesignGoals& /*goals*/) {
  own.stride = cube(own.dimensions, patch_edge);
  own.latent_channels = std::max<Index>(patch_values(own) / static_cast<Index>(own.option("ratio")), 1);
}

}  // namespace

int main(int argc, char** argv) {
  nn::register_model<Transformer>({.name = "transformer",
                                   .options = {{"width", 64, "the channels of a token"},
                                               {"depth", 2, "the blocks on each side"},
                                               {"ratio", 16, "as for cae"}},
                                   .design = design});
  return run_command_line(argc, argv);
}
