// The report on a model that was trained for bytes. Its baseline is the code that needs no model.
#pragma once

#include <whorl/workflows/report/report_writer.h>

namespace whorl::workflows {

ReportBody report_on_bytes(const Report& report, const ReportSubject& subject);

}  // namespace whorl::workflows
