from .._data import OpList
from .op import CKGroupedConvFwdOp

gen_conv_ops_library = OpList("grouped_conv_fwd", CKGroupedConvFwdOp)
