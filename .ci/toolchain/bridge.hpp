// What CK uses from HIP 6 and Debian's HIP 5.2 lacks.
#ifdef __HIP__
#include <type_traits>
namespace __hip_internal { using std::is_same; }
#define __hip_assert(condition) ((void)0)

// What HIP 5.2 uses from older versions of clang.
#if __clang_major__ >= 22
#if defined(__GFX11__) || defined(__GFX12__)
#define __AMDGCN_WAVEFRONT_SIZE 32
#else
#define __AMDGCN_WAVEFRONT_SIZE 64
#endif
using ck_gen_two_halves = _Float16 __attribute__((ext_vector_type(2)));
extern "C" __attribute__((device)) _Float16 __llvm_amdgcn_rcp_f16(_Float16);
extern "C" __attribute__((device)) ck_gen_two_halves __llvm_amdgcn_rcp_2f16(ck_gen_two_halves);
#endif
#endif
