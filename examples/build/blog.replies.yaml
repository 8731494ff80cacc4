# Model-written replies for blog.md, in the order in which they are asked for. Their mistakes: a
# needless file, which the review drops; a web font, which is sanitised; an unused import and a
# `let`, which a mechanical fix mends; and `params` that is not awaited, which needs a review.
- name: field-notes
  summary: A personal blog whose posts are Markdown files.
  layout: ["app: pages", "components: shared components", "lib: reading posts", "content: the posts"]
  entities:
    - name: Post
      fields: ["slug: string", "title: string", "date: string", "summary: string", "minutes: number", "html: string"]
  routes: ["/", "/about", "/posts/[slug]"]
  libraries: [gray-matter, marked]
- files:
    - {path: lib/posts.ts, purpose: "type Post; allPosts(): Post[], newest first; postBySlug(slug: string): Post | undefined"}
    - {path: components/PostList.tsx, purpose: "Client component, default PostList({ posts }: { posts: Omit<Post, 'html'>[] }), with the search box"}
    - {path: components/ThemeProvider.tsx, purpose: A context for light and dark themes}
    - {path: app/layout.tsx, purpose: The root layout and header}
    - {path: app/globals.css, purpose: One readable column}
    - {path: app/page.tsx, purpose: The home page}
    - {path: app/about/page.tsx, purpose: The about page}
    - {path: "app/posts/[slug]/page.tsx", purpose: "One post, or notFound()"}
    - {path: content/tide-pools.md, purpose: A sample post}
    - {path: content/counting-swifts.md, purpose: A sample post}
    - {path: content/first-frost.md, purpose: A sample post}
- remove: [components/ThemeProvider.tsx]
- |
  Here are the four files.

  ===FILE: lib/posts.ts===
  import fs from "node:fs";
  import path from "node:path";
  import matter from "gray-matter";
  import { marked } from "marked";

  export type Post = {
    slug: string;
    title: string;
    date: string;
    summary: string;
    minutes: number;
    html: string;
  };

  const FOLDER = path.join(process.cwd(), "content");

  function read(name: string): Post {
    const { data, content } = matter(fs.readFileSync(path.join(FOLDER, name), "utf8"));
    let words = content.trim().split(/\s+/).length;
    return {
      slug: name.replace(/\.md$/, ""),
      title: data.title,
      date: new Date(data.date).toISOString().slice(0, 10),
      summary: data.summary,
      minutes: Math.ceil(words / 200),
      html: marked.parse(content, { async: false }),
    };
  }

  export function allPosts(): Post[] {
    const names = fs.readdirSync(FOLDER).filter((name) => name.endsWith(".md"));
    return names.map(read).sort((a, b) => b.date.localeCompare(a.date));
  }

  export function postBySlug(slug: string): Post | undefined {
    return allPosts().find((post) => post.slug === slug);
  }
  ===END FILE===
  ===FILE: components/PostList.tsx===
  "use client";

  import Link from "next/link";
  import { useEffect, useState } from "react";
  import type { Post } from "@/lib/posts";

  export default function PostList({ posts }: { posts: Omit<Post, "html">[] }) {
    const [query, setQuery] = useState("");
    const shown = posts.filter((post) =>
      `${post.title} ${post.summary}`.toLowerCase().includes(query.toLowerCase()),
    );
    return (
      <>
        <input
          type="search"
          aria-label="Search posts"
          placeholder="Search posts"
          value={query}
          onChange={(event) => setQuery(event.target.value)}
        />
        {shown.map((post) => (
          <article key={post.slug}>
            <h2>
              <Link href={`/posts/${post.slug}`}>{post.title}</Link>
            </h2>
            <time dateTime={post.date}>{post.date}</time>
            <p>{post.summary}</p>
          </article>
        ))}
        {shown.length === 0 && <p>No post matches.</p>}
      </>
    );
  }
  ===END FILE===
  ===FILE: app/layout.tsx===
  import type { Metadata } from "next";
  import { Inter } from "next/font/google";
  import Link from "next/link";
  import "./globals.css";

  const inter = Inter({ subsets: ["latin"] });

  export const metadata: Metadata = { title: "Field Notes" };

  export default function RootLayout({ children }: { children: React.ReactNode }) {
    return (
      <html lang="en">
        <body className={inter.className}>
          <header>
            <Link href="/">Field Notes</Link>
            <Link href="/about">About</Link>
          </header>
          <main>{children}</main>
        </body>
      </html>
    );
  }
  ===END FILE===
  ===FILE: app/globals.css===
  body { max-width: 40rem; margin: 0 auto; padding: 1rem; font: 1.1rem/1.6 system-ui, sans-serif; color: #222; }
  header { display: flex; justify-content: space-between; padding: 1rem 0; border-bottom: 1px solid #ddd; font-weight: 600; }
  a { color: #14604b; text-decoration: none; }
  h2 { margin-bottom: 0; }
  time { color: #666; font-size: 0.9rem; }
  input { box-sizing: border-box; width: 100%; padding: 0.5rem; font: inherit; }
  ===END FILE===
- |
  ===FILE: app/page.tsx===
  import PostList from "@/components/PostList";
  import { allPosts } from "@/lib/posts";

  export default function Home() {
    return (
      <>
        <h1>Latest posts</h1>
        <PostList posts={allPosts()} />
      </>
    );
  }
  ===END FILE===
  ===FILE: app/about/page.tsx===
  export default function About() {
    return (
      <>
        <h1>About</h1>
        <p>Field Notes records what's living within a walk of the house.</p>
      </>
    );
  }
  ===END FILE===
  ===FILE: app/posts/[slug]/page.tsx===
  import { notFound } from "next/navigation";
  import { postBySlug } from "@/lib/posts";

  export default function PostPage({ params }: PageProps<"/posts/[slug]">) {
    const post = postBySlug(params.slug);
    if (!post) notFound();
    return (
      <article>
        <h1>{post.title}</h1>
        <time dateTime={post.date}>{`${post.date}, ${post.minutes} min`}</time>
        <div dangerouslySetInnerHTML={{ __html: post.html }} />
      </article>
    );
  }
  ===END FILE===
  ===FILE: content/tide-pools.md===
  ---
  title: An hour at the tide pools
  date: 2025-06-14
  summary: Anemones, a shy blenny and wet boots.
  ---

  The lowest tide of the month left the outer ledge bare. I found:

  - eleven **beadlet anemones**
  - one blenny, briefly
  ===END FILE===
- |
  ===FILE: content/counting-swifts.md===
  ---
  title: Counting swifts
  date: 2025-07-20
  summary: How many fit over one street at dusk?
  ---

  They never hold still, so I counted from a *photograph*: thirty-one.
  ===END FILE===
  ===FILE: content/first-frost.md===
  ---
  title: First frost
  date: 2025-11-03
  summary: The nasturtiums went overnight.
  ---

  ## What survived

  The kale, and the sage by the wall.
  ===END FILE===
- diagnosis: In this version of Next.js, params is a promise. Make the page async and await it.
  action: fix
  files: ["app/posts/[slug]/page.tsx"]
- |
  ===FILE: app/posts/[slug]/page.tsx===
  import { notFound } from "next/navigation";
  import { postBySlug } from "@/lib/posts";

  export default async function PostPage({ params }: PageProps<"/posts/[slug]">) {
    const post = postBySlug((await params).slug);
    if (!post) notFound();
    return (
      <article>
        <h1>{post.title}</h1>
        <time dateTime={post.date}>{`${post.date}, ${post.minutes} min`}</time>
        <div dangerouslySetInnerHTML={{ __html: post.html }} />
      </article>
    );
  }
  ===END FILE===
