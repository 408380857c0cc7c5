#include <whorl/core/rehearsal.h>

namespace whorl {
namespace {
thread_local int rehearsals = 0;
}

Rehearsal::Rehearsal() { ++rehearsals; }
Rehearsal::~Rehearsal() { --rehearsals; }
bool Rehearsal::active() { return rehearsals > 0; }

}  // namespace whorl
