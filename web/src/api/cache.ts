import { QueryCache, QueryClient } from "@tanstack/react-query";
import { accountQuery } from "./account";
import { isRefusal } from "./client";

export const cache = new QueryClient({
  queryCache: new QueryCache({
    onError(error, query) {
      // The token was withdrawn: this leads back to the sign-in.
      if (isRefusal(error, "unauthenticated") && query.queryKey[0] !== "account")
        void cache.invalidateQueries({ queryKey: accountQuery.queryKey });
    },
  }),
  // A browser that is offline can still reach loopback.
  defaultOptions: {
    queries: { retry: false, networkMode: "always", refetchOnWindowFocus: false },
    mutations: { networkMode: "always" },
  },
});

/** After a change. */
export const refreshAll = () =>
  cache.invalidateQueries({ predicate: (query) => query.queryKey[0] !== "account" });
