// The device properties that cuDNN accepts in place of a handle where there is no GPU. cuDNN needs every key. The
// values were typed in, and have not been compared with what cuDNN writes on real cards.
#pragma once

#include <whorl/emulator/control.h>

#include <string>

namespace whorl::emulator {

inline std::string describe_for_cudnn(Model model) {
  const std::string common = R"(
      "warpSize": 32, "maxSharedMemoryPerBlock": 49152, "maxRegistersPerSM": 65536, "regsPerBlock": 65536,
      "maxThreadsPerBlock": 1024, "maxBlockSize": [1024, 1024, 64], "maxGridSize": [2147483647, 65535, 65535],
      "supportCoopLaunch": 1, "isTccDriver": 0, "pciDeviceId": 0, "driverVer": 13000, "cudaDeviceId": 0)";
  const std::string h100 = R"(
      "deviceName": "NVIDIA H100 80GB HBM3", "deviceVer": 900, "multiProcessorCount": 132,
      "maxSharedMemoryPerBlockOptin": 232448, "reservedSharedMemoryPerBlock": 1024, "maxCtasPerSM": 32,
      "maxThreadsPerSM": 2048, "smClockRateKHz": 1980000, "memClockRateKHz": 2619000, "l2CacheSize": 52428800,
      "totalGlobalMem": 85029158912)";
  const std::string t4 = R"(
      "deviceName": "Tesla T4", "deviceVer": 750, "multiProcessorCount": 40,
      "maxSharedMemoryPerBlockOptin": 65536, "reservedSharedMemoryPerBlock": 0, "maxCtasPerSM": 16,
      "maxThreadsPerSM": 1024, "smClockRateKHz": 1590000, "memClockRateKHz": 5001000, "l2CacheSize": 4194304,
      "totalGlobalMem": 15828320256)";
  return "{" + (model == Model::t4 ? t4 : h100) + "," + common + "}";
}

}  // namespace whorl::emulator
