/* Applying a trained model to a solver's own arrays, from C99 or C++. docs/reference/c-api.md has the rules in full.
 *
 * Each function that returns an int returns a status. Any thread may call any function: a lock serialises the calls. */
#ifndef WHORL_C_H
#define WHORL_C_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { WHORL_OK = 0, WHORL_FAILED = 1, WHORL_BAD_INPUT = 2, WHORL_OUT_OF_MEMORY = 3 };
enum { WHORL_FLOAT = 4, WHORL_DOUBLE = 8 };
enum { WHORL_C_ORDER = 0, WHORL_FORTRAN_ORDER = 1 };
enum { WHORL_MAX_AXES = 6 };

typedef struct whorl_model whorl_model;

/* An array that the caller owns. `double u[3][nz][ny][nx]` is {u, WHORL_DOUBLE, "czyx", {3, nz, ny, nx}}. */
typedef struct whorl_array {
  void* data; /* On the host, or on the model's GPU. */
  int type;   /* WHORL_FLOAT or WHORL_DOUBLE */
  /* A letter for each axis: n samples, t frames, c channels, and the space axes as they were named in training.
   * n, t and c may be left out where their size is 1. */
  const char* axes;
  int64_t shape[WHORL_MAX_AXES];
  int order;                       /* In C order the last axis is the fastest, and in Fortran order the first. */
  int64_t strides[WHORL_MAX_AXES]; /* In values. Unless all are 0, they take the place of `order`. */
} whorl_array;

/* Loads a trained model. `run` is the folder of a run, or its model.safetensors.
 * `device` is "cpu", "cuda" for the thread's current GPU, "cuda:N", or "auto" for "cuda" where there is a GPU.
 * `precision` is "fp32", "tf32", "bf16", or "auto" for fp32, which loses nothing. For `device` and `precision`, NULL
 * means "auto". `threads` bounds the host threads of each call. 0 follows the caller's OpenMP setting. */
int whorl_load(const char* run, const char* device, const char* precision, int threads, whorl_model** model);

/* Frees the model, and the memory that calls have kept for reuse. NULL is allowed. */
void whorl_free(whorl_model* model);

/* Gives a property of the model as text. `key` is "task", "axes", "channels", "targets", "parameters",
 * "inputs", "stride", "device", "precision" or "fingerprint". The text lives as long as the model. */
int whorl_describe(const whorl_model* model, const char* key, const char** text);

/* Gives the size that the model needs along each of `axes` of its fields, or 0 where any will do. */
int whorl_input_shape(const whorl_model* model, const char* axes, int64_t* shape);

/* Gives the shape of the output for an input of this shape: an autoencoder's latents, or what one step predicts. */
int whorl_output_shape(const whorl_model* model, const char* input_axes, const int64_t* input_shape,
                       const char* output_axes, int64_t* output_shape);

/* Later calls first wait for the work on this cudaStream_t, and not for that on the default stream. */
int whorl_set_stream(whorl_model* model, void* stream);

/* Names the space axes along which later fields repeat, as in "xz", or "none". The model wraps round no others. With
 * "auto" or NULL, which is how a model starts, the fields' size and values decide, as they do for whorl encode. The
 * shape of the latents depends on these axes. */
int whorl_set_periodic(whorl_model* model, const char* axes);

/* Sets a parameter that the model was trained with, for all samples of later calls. Each must be set before the first.
 */
int whorl_set_parameter(whorl_model* model, const char* name, double value);

/* Copies the fields that a surrogate sees and does not predict, for later calls. Their channels are those of "inputs".
 * Without n they serve all samples, and without t all steps. Otherwise frame k drives step k of each call. */
int whorl_set_inputs(whorl_model* model, const whorl_array* inputs);

/* These apply an autoencoder. Fields are in physical units. The result is complete on return, and may overwrite the
 * input. */
int whorl_encode(whorl_model* model, const whorl_array* fields, const whorl_array* latents);
int whorl_decode(whorl_model* model, const whorl_array* latents, const whorl_array* fields);

/* Applies a surrogate. A next-step model takes its history along t, the earliest frame first, and gives as many frames
 * as the output's t holds. A regression gives its targets along c, with no space axes. */
int whorl_predict(whorl_model* model, const whorl_array* input, const whorl_array* output);

/* Returns why the calling thread's latest call failed, or "" if it succeeded. The text is valid until that thread's
 * next call that returns a status. */
const char* whorl_message(void);

/* For bindings to other languages that check arguments themselves: sets the message, and returns WHORL_BAD_INPUT. */
int whorl_refuse(const char* why);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */

#endif
