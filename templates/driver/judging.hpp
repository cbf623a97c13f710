struct Outcome
{
    enum { right, wrong, declined, unproven, accepted } verdict;
    std::string cause = "";
};

// Holds these elements of the output against the reference.
Outcome judge(const Operands& operands, const Elements& found)
{
    const Reference reference(operands.problem);
    Lines a = operands.lines_of_a(), b = operands.lines_of_b();
    const bool is_sample = operands.problem.has("sample");
    std::vector<Sum> sums;
    for(const int64_t index : found.indices)
    {
        sums.push_back(reference.sum_at(a, b, index));
        if(is_sample) // its elements share few lines, which would fill the memory
            a.known.clear(), b.known.clear();
    }
    const auto epilogue = [&](double total, std::size_t i) { return operands.epilogue(total, found.indices[i]); };
    const auto expected = expected_output(sums, epilogue, operands.parts(), operands.data);
    if(const auto difference = compare(operands.c, found, expected); !difference.empty())
        return {Outcome::wrong, (operands.data == Data::reals && !is_sample ? "with real numbers, " : "") + difference};
    return {is_all_one_value(expected) ? Outcome::unproven : Outcome::right};
}

// A GPU runs every block. The emulator runs a few, among which are the first and the last.
Outcome judge_sample(const Operands& operands)
{
    const bool has_run_all = !emulator::run_blocks;
    const bool skips_zeros = !has_run_all && sampling == Sampling::over_zeros;
    Elements found         = skips_zeros ? Elements{} : operands.c.corners(has_run_all || sampling == Sampling::in_order);
    if(found.indices.size() < 2 && !skips_zeros)
        return {Outcome::unproven, "the sample of blocks doesn't write the last element"};

    // Where one kernel feeds another, a block may get what the sample has left out.
    if(!has_run_all && (operands.call.workspace_bytes > 0 || operands.call.split_k > 1))
    {
        const Outcome outcome = judge(operands, found);
        return outcome.verdict == Outcome::right ? outcome : Outcome{Outcome::unproven, "the sample of blocks computes no whole result"};
    }
    constexpr int64_t most_products = 1 << 25;
    operands.c.add_sample(found, std::clamp<int64_t>(most_products / Reference(operands.problem).terms, 64, 1 << 16), has_run_all, skips_zeros);
    return found.indices.empty() ? Outcome{Outcome::unproven, "the sample of blocks writes only zeros"} : judge(operands, found);
}

// Where only the corners are judged, the pieces between the first and the last needn't run.
void skip_inner_pieces(const Operands& operands)
{
    emulator::skip_launches(0, SIZE_MAX);
    operands.launch(); // only to count
    const std::size_t of_a_piece = emulator::skip_launches(0, 0) / operands.choice.pieces;
    emulator::skip_launches(of_a_piece, (operands.choice.pieces - 2) * of_a_piece);
}

Outcome run_on(Data data, const Problem& problem)
{
    Operands operands(problem, data);
    if(const char* refusal = operands.prepare())
        return {Outcome::declined, refusal};
    const bool is_sample = problem.has("sample"), is_split = operands.call.parts > 0 || operands.call.split_k > 1;
    const bool is_one_kernel = operands.call.workspace_bytes == 0 && !is_split;
    if(emulator::run_blocks && is_sample && (sampling == Sampling::none || (sampling == Sampling::over_zeros && !is_one_kernel)))
        return {Outcome::accepted};
    if(emulator::run_blocks)
        emulator::run_blocks(!is_sample ? emulator::all : is_split ? emulator::sample_with_all_parts : emulator::sample);
    if(emulator::skip_launches && is_sample && operands.call.workspace_bytes > 0 && operands.choice.pieces > 2)
        skip_inner_pieces(operands);
    operands.launch();
    check(hipDeviceSynchronize());
    return is_sample ? judge_sample(operands) : judge(operands, operands.c.all());
}

// Prints one line that starts with the verdict, and returns the program's exit status.
int run(const Problem& problem)
{
    Outcome outcome = problem.has("sample") ? Outcome{Outcome::unproven} : run_on(Data::integers, problem);
    if(outcome.verdict == Outcome::right || outcome.verdict == Outcome::unproven)
    {
        const bool is_proven = outcome.verdict == Outcome::right;
        outcome              = run_on(Data::reals, problem);
        if(is_proven && outcome.verdict == Outcome::unproven)
            outcome.verdict = Outcome::right;
    }
    constexpr std::array words{"right", "wrong", "declined", "unproven", "accepted"};
    const std::string cause = outcome.cause.empty() ? "" : ": " + outcome.cause;
    std::printf("%s: %s%s\n", words[outcome.verdict], problem.text.c_str(), cause.c_str());
    return std::array{0, 1, 3, 3, 3}[outcome.verdict];
}
