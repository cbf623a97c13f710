// What CK uses from HIP 6 and Debian's HIP 5.2 lacks.
#ifdef __HIP__
#include <type_traits>
namespace __hip_internal { using std::is_same; }
#define __hip_assert(condition) ((void)0)
#endif
