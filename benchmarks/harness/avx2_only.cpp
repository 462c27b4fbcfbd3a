// Preloaded into a program, this hides AVX-512, VNNI and AMX from it. ONNX Runtime has no setting for that, and this
// way all libraries are held alike. Linux makes the cpuid instruction fault on request, and the handler answers in its
// place.

#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

namespace {

bool allow_cpuid(bool allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed ? 1 : 0) == 0; }

constexpr unsigned features_leaf = 7;
constexpr unsigned avx512_in_b =
    bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL;
constexpr unsigned avx512_in_c =
    bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG | bit_AVX512VPOPCNTDQ;
constexpr unsigned avx512_and_amx_in_d = 1U << 8 | 0xFU << 22;

void answer_cpuid(int, siginfo_t* fault, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const auto* code = reinterpret_cast<const unsigned char*>(registers[REG_RIP]);  // NOLINT(performance-no-int-to-ptr)
  if (fault->si_code != SI_KERNEL || code[0] != 0x0F || code[1] != 0xA2) {
    std::signal(SIGSEGV, SIG_DFL);  // a real fault, which now happens again
    return;
  }
  const auto leaf = static_cast<unsigned>(registers[REG_RAX]);
  const auto subleaf = static_cast<unsigned>(registers[REG_RCX]);
  unsigned a = 0, b = 0, c = 0, d = 0;
  allow_cpuid(true);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  allow_cpuid(false);
  if (leaf == features_leaf && subleaf == 0) {
    b &= ~avx512_in_b;
    c &= ~avx512_in_c;
    d &= ~avx512_and_amx_in_d;
  } else if (leaf == features_leaf) {
    a = b = c = d = 0;  // all of these, AVX-VNNI among them, came after AVX2
  }
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

__attribute__((constructor)) void install() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx512f") && !__builtin_cpu_supports("gfni")) return;  // too old for any of them
  struct sigaction action {};
  action.sa_sigaction = answer_cpuid;
  action.sa_flags = SA_SIGINFO;
  if (sigaction(SIGSEGV, &action, nullptr) != 0 || !allow_cpuid(false)) {
    std::fputs("this processor or kernel cannot trap cpuid, so the peers cannot be held to AVX2\n", stderr);
    _exit(2);
  }
}

}  // namespace
