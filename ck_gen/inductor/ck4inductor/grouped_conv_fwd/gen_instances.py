from .._declined import why_no_convolution
from .._lists import OpList
from .op import CKGroupedConvFwdOp

gen_conv_ops_library = OpList("grouped_conv_fwd", CKGroupedConvFwdOp, why_no_convolution)
gen_conv_ops_library_wmma = OpList("grouped_conv_fwd_wmma", CKGroupedConvFwdOp, why_no_convolution)
