// Each launch of a call is checked before the first one runs, so a refusal leaves no partial result.
enum class Step { check, run };

struct Answer
{
    const char* refusal         = nullptr;
    std::size_t workspace_bytes = 0;
};
