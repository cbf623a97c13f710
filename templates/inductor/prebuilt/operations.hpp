namespace element_wise = ck::tensor_operation::element_wise;

template <std::size_t Count>
using Pointers = std::array<const void*, Count>;
template <std::size_t Count>
using Indices = std::array<ck::index_t, Count>;

struct Numbers
{
    std::size_t count = 0;
    double values[2]  = {};
};

inline Numbers numbers_of(element_wise::Scale op) { return {1, {op.scale}}; }
inline Numbers numbers_of(element_wise::ScaleAdd op) { return {1, {op.scale}}; }
inline Numbers numbers_of(element_wise::Bilinear op) { return {2, {op.alpha, op.beta}}; }
template <class Stateless>
Numbers numbers_of(Stateless)
{
    return {};
}

// What Inductor's source asks of one of CK's operations.
template <class Op, class Call>
struct Operation
{
    struct Argument
    {
        Answer launch(Step step, hipStream_t stream = nullptr) const
        {
            Call whole     = call;
            whole.epilogue = {numbers.values, numbers.count, nullptr};
            whole.split_k  = 1; // whatever Inductor asks, as a split would round each part of K
            whole.stream   = stream;
            return refusal ? Answer{refusal} : Op::launch(whole, step);
        }

        void Print() const { std::cerr << launch(Step::check).refusal << std::endl; }

        Call call{};
        Numbers numbers;
        const char* refusal = nullptr;
    };

    struct Invoker
    {
        float Run(const Argument& argument, const StreamConfig& config) const
        {
            argument.launch(Step::run, config.stream);
            return 0;
        }
    };

    static Invoker MakeInvoker() { return {}; }
    static std::string GetTypeString() { return Op::name; }
    static bool IsSupportedArgument(const Argument& argument) { return !argument.launch(Step::check).refusal; }
    static std::size_t GetWorkSpaceSize(const Argument* argument) { return argument->launch(Step::check).workspace_bytes; }
    static void SetWorkSpacePointer(Argument* argument, void* workspace, const StreamConfig&) { argument->call.workspace = workspace; }
};

template <class Op>
struct Gemm : Operation<Op, ck4inductor_gemm_call>
{
    using Argument = typename Gemm::Operation::Argument;
    using Same     = element_wise::PassThrough;

    template <std::size_t Ds, class Epilogue>
    static Argument MakeArgument(const void* a, const void* b, Pointers<Ds> ds, void* c, int m, int n, int k, int batch,
                                 int lda, int ldb, Indices<Ds> ldds, int ldc, int batch_stride_a, int batch_stride_b,
                                 Indices<Ds> batch_stride_ds, int batch_stride_c, Same, Same, Epilogue epilogue)
    {
        Argument argument;
        argument.numbers = numbers_of(epilogue);

        auto& call = argument.call;
        call.m     = m;
        call.n     = n;
        call.k     = k;
        call.batch = batch;
        call.a     = {a, lda, batch_stride_a};
        call.b     = {b, ldb, batch_stride_b};
        call.c     = {c, ldc, batch_stride_c};
        for(std::size_t i = 0; i < Ds; ++i)
            call.ds[i] = {ds[i], ldds[i], batch_stride_ds[i]};
        return argument;
    }

    template <std::size_t Ds, class Epilogue>
    static Argument MakeArgument(const void* a, const void* b, Pointers<Ds> ds, void* c, int m, int n, int k, int lda,
                                 int ldb, Indices<Ds> ldds, int ldc, int /* split_k */, Same, Same, Epilogue epilogue)
    {
        return MakeArgument<Ds>(a, b, ds, c, m, n, k, 1, lda, ldb, ldds, ldc, 0, 0, {}, 0, {}, {}, epilogue);
    }
};

template <class Op>
struct Convolution : Operation<Op, ck4inductor_conv_fwd_call>
{
    using Argument = typename Convolution::Operation::Argument;
    using Same     = element_wise::PassThrough;
    using OfTensor = Indices<5>;
    using OfImage  = Indices<2>;
    using OfDs     = std::array<OfTensor, 0>;

    static Argument MakeArgument(const void* a, const void* b, Pointers<0>, void* c, OfTensor a_lengths, OfTensor a_strides,
                                 OfTensor b_lengths, OfTensor b_strides, OfDs, OfDs, OfTensor, OfTensor c_strides,
                                 OfImage strides, OfImage dilations, OfImage left_pads, OfImage right_pads, Same, Same, Same)
    {
        Argument argument;
        auto& call    = argument.call;
        call.groups   = a_lengths[0];
        call.images   = a_lengths[1];
        call.channels = a_lengths[2];
        call.filters  = b_lengths[1];
        for(int axis = 0; axis < 2; ++axis)
        {
            call.image[axis]    = a_lengths[3 + axis];
            call.filter[axis]   = b_lengths[3 + axis];
            call.stride[axis]   = strides[axis];
            call.pad[axis]      = left_pads[axis];
            call.dilation[axis] = dilations[axis];
        }
        call.a = tensor(a, a_strides);
        call.b = tensor(b, b_strides);
        call.c = tensor(c, c_strides);
        if(call.groups > 1)
            argument.refusal = "Inductor passes the channels of all groups, where CK wants those of one";
        if(left_pads != right_pads)
            argument.refusal = "a prebuilt op pads both sides alike";
        return argument;
    }

    static ck4inductor_conv_tensor tensor(const void* data, const OfTensor& strides)
    {
        ck4inductor_conv_tensor result{data, {}};
        std::copy(strides.begin(), strides.end(), result.strides);
        return result;
    }
};
