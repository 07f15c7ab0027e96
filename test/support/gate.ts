/** Holds a stand-in's answer back until the test opens it. `reached` resolves once a request is waiting there. */
export function gate() {
  const [reached, opened] = [Promise.withResolvers(), Promise.withResolvers()];
  return {
    reached: reached.promise,
    open: opened.resolve,
    hold: (answer) => async (request) => {
      reached.resolve(request);
      await opened.promise;
      return typeof answer === "function" ? answer(request) : answer;
    },
  };
}
