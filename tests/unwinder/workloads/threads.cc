// Four threads that use the C++ library: containers, regular expressions, exceptions and a lock.
#include <map>
#include <mutex>
#include <regex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

static std::mutex lock;
static std::map<std::string, int> counts;

static void work()
{
	const std::regex pattern("([a-z]+)([0-9]*[05])");

	for (int i = 0; i < 400000; i++) {
		std::string word = "word" + std::to_string(i * 7L % 5003);

		try {
			if (std::regex_match(word, pattern))
				throw std::runtime_error(word);
		} catch (const std::exception &error) {
			std::lock_guard<std::mutex> held(lock);

			counts[error.what()]++;
		}
	}
}

int main()
{
	std::vector<std::thread> threads(4);

	for (auto &thread : threads)
		thread = std::thread(work);
	for (auto &thread : threads)
		thread.join();
}
