// The microseconds of each run, with all that it launches, such as clearing a split output.
std::vector<float> microseconds_of(const Operands& operands)
{
    constexpr int warm_up_runs = 3, timed_runs = 15;
    std::array<hipEvent_t, timed_runs + 1> marks;
    for(hipEvent_t& mark : marks)
        check(hipEventCreate(&mark));
    for(int run = 0; run < warm_up_runs; ++run)
        operands.launch();
    check(hipEventRecord(marks[0], nullptr));
    for(int run = 1; run <= timed_runs; ++run)
    {
        operands.launch();
        check(hipEventRecord(marks[run], nullptr));
    }
    check(hipDeviceSynchronize());

    std::vector<float> times(timed_runs);
    for(int run = 0; run < timed_runs; ++run)
    {
        check(hipEventElapsedTime(&times[run], marks[run], marks[run + 1]));
        times[run] *= 1000;
    }
    return times;
}

// Prints the times, and returns the program's exit status.
int measure(const Problem& problem)
{
    Operands operands(problem, Data::integers);
    if(const char* refusal = operands.prepare())
    {
        std::printf("declined: %s: %s\n", problem.text.c_str(), refusal);
        return 3;
    }
    std::string text;
    for(const float time : microseconds_of(operands))
        text += " " + std::to_string(time);
    std::printf("microseconds:%s\n", text.c_str());
    return 0;
}
