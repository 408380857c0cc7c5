#include <whorl/core/rehearsal.h>

namespace whorl {
namespace {
thread_local int rehearsals = 0;
}

Rehearsal::Rehearsal() { ++rehearsals; }
Rehearsal::~Rehearsal() { --rehearsals; }
bool Rehearsal::active() { return rehearsals > 0; }

Rehearsal::Pause::Pause() : paused_(rehearsals) { rehearsals = 0; }
Rehearsal::Pause::~Pause() { rehearsals = paused_; }

}  // namespace whorl
