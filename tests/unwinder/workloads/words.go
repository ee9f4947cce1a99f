// Goroutines that allocate, encode, sort and ask for the time, and a leaf that has no frame.
package main

import (
	"encoding/json"
	"fmt"
	"sort"
	"time"
)

//go:noinline
func frameless(n int) (sum int) {
	for i := 0; i < n; i++ {
		sum += i * i
	}
	return
}

//go:noinline
func countWords(round int) int {
	words := []string{}
	for i := 0; i < 5000; i++ {
		words = append(words, fmt.Sprint("word", i*round%5003, time.Now().Second()))
	}
	sort.Strings(words)
	text, _ := json.Marshal(words)
	return frameless(len(text) * 20)
}

func main() {
	results := make(chan int)
	for round := 0; round < 800; round++ {
		go func(round int) { results <- countWords(round) }(round)
		if round > 1 {
			<-results
		}
	}
}
