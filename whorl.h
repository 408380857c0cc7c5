// All that a custom trainer needs.
#pragma once

#include <whorl/core/autograd.h>
#include <whorl/core/error.h>
#include <whorl/core/random.h>
#include <whorl/core/tensor.h>
#include <whorl/dist/reducer.h>
#include <whorl/dist/world.h>
#include <whorl/io/dataset.h>
#include <whorl/io/loader.h>
#include <whorl/io/statistics.h>
#include <whorl/nn/activation.h>
#include <whorl/nn/arithmetic.h>
#include <whorl/nn/autoencoder.h>
#include <whorl/nn/captured_step.h>
#include <whorl/nn/conv.h>
#include <whorl/nn/evaluation.h>
#include <whorl/nn/fit.h>
#include <whorl/nn/fused.h>
#include <whorl/nn/layout.h>
#include <whorl/nn/loss.h>
#include <whorl/nn/norm.h>
#include <whorl/nn/optimizer.h>
#include <whorl/nn/pause.h>
#include <whorl/nn/resize.h>
#include <whorl/nn/trained_model.h>
#include <whorl/nn/weights.h>
